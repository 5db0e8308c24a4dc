#include "recorder/thread_stream.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace jobmeter::recorder {

using protocol::EventKind;

ThreadStream::ThreadStream(std::uint32_t serial, int pid, std::uint32_t tid, std::size_t cuts)
    : serial_(serial),
      tid_(tid),
      times_(std::in_place, pid, static_cast<int>(tid)),
      cpu_at_cuts_(cuts, kMissing),
      inside_at_cuts_(cuts, 0) {}

std::uint32_t ThreadStream::add(std::span<const protocol::Event> events, const ClockMap& clock,
                                Horizon horizon, std::int64_t& damaged) {
  // Any begin may need a renumber before it, and so does a frame.
  writer_.reserve(2 * events.size() + 1);
  std::uint32_t slot = 0;
  while (slot < events.size()) {
    // The job could change the event between two looks at it.
    const volatile protocol::Event& shared = events[slot];
    const protocol::Event event{shared.time, shared.word};
    if (event.time - horizon.after - 1 < horizon.until - horizon.after) break;
    const auto kind = static_cast<EventKind>(event.word >> protocol::kPayloadBits);
    const std::optional<std::int64_t> time_ns = clock.to_ns(event.time);
    const std::uint32_t slots = protocol::slots_of(kind);
    bool sound = time_ns && slot + slots <= events.size();
    if (sound) {
      time_ns_ = std::max(time_ns_, *time_ns);
      if (writer_.empty()) add_renumber();
      sound = add_event(kind, event.word & protocol::kPayloadMask,
                        slots == 2 ? events[slot + 1].time : 0);
    }
    damaged += sound ? 0 : 1;
    slot += sound ? slots : 1;
  }
  return slot;
}

inline bool ThreadStream::add_event(EventKind kind, std::uint64_t payload, std::uint64_t argument) {
  const std::uint32_t upper = protocol::upper_field(payload);
  const std::uint64_t span = payload & protocol::kSpanMask;
  switch (kind) {
    case EventKind::begin: add_begin(MarkKind::begin, payload, 0, 0); return true;
    case EventKind::begin_step: add_begin(MarkKind::begin_step, payload, 0, argument); return true;
    case EventKind::begin_under:
      add_begin(MarkKind::begin_under, payload, protocol::upper_field(argument),
                argument & protocol::kSpanMask);
      return true;
    case EventKind::end:
      if (upper == serial_ && span <= last_span_) [[likely]] {
        if (open_spans_ == 1) count_time_inside(time_ns_);
        open_spans_ -= open_spans_ > 0 ? 1 : 0;
        writer_.add({.kind = MarkKind::end, .time_ns = time_ns_, .operand = last_span_ - span});
      } else {
        writer_.add({.kind = MarkKind::end_elsewhere,
                     .time_ns = time_ns_,
                     .thread = upper,
                     .number = static_cast<std::int64_t>(span)});
      }
      return true;
    case EventKind::cpu: {
      const auto cpu_ns = static_cast<std::int64_t>(payload);
      // A new thread's share of this interval counts from its first mark.
      if (cpu_ns_ == kMissing && !cpu_at_cuts_.empty()) cpu_at_cuts_.back() = cpu_ns;
      cpu_ns_ = std::max(cpu_ns_, cpu_ns);
      writer_.add({.kind = MarkKind::cpu, .time_ns = time_ns_, .number = cpu_ns});
      return true;
    }
    case EventKind::count:
    case EventKind::gauge:
      writer_.add({.kind = kind == EventKind::count ? MarkKind::count : MarkKind::gauge,
                   .time_ns = time_ns_,
                   .operand = upper,
                   .value = std::bit_cast<double>(argument)});
      return true;
    case EventKind::thread_exit:
      writer_.add({.kind = MarkKind::thread_exit, .time_ns = time_ns_});
      mark_exited();
      return true;
  }
  return false;
}

inline void ThreadStream::add_begin(MarkKind kind, std::uint64_t payload, std::uint64_t thread,
                                    std::uint64_t number) {
  const std::uint64_t span = payload & protocol::kSpanMask;
  if (span != last_span_ + 1) [[unlikely]] {
    last_span_ = (span - 1) & protocol::kSpanMask;
    add_renumber();
  }
  ++last_span_;
  if (open_spans_++ == 0) inside_since_ns_ = time_ns_;
  writer_.add({.kind = kind,
               .time_ns = time_ns_,
               .operand = protocol::upper_field(payload),
               .thread = thread,
               .number = static_cast<std::int64_t>(number)});
}

void ThreadStream::add_renumber() {
  writer_.add({.kind = MarkKind::renumber,
               .time_ns = time_ns_,
               .number = static_cast<std::int64_t>(last_span_)});
}

void ThreadStream::add_process_exit(std::int64_t time_ns) {
  writer_.reserve(1);
  writer_.add({.kind = MarkKind::process_exit, .time_ns = time_ns});
}

inline void ThreadStream::count_time_inside(std::int64_t time_ns) {
  inside_ns_ += std::max<std::int64_t>(time_ns - std::exchange(inside_since_ns_, time_ns), 0);
}

void ThreadStream::cut(std::int64_t time_ns) {
  if (open_spans_ > 0) count_time_inside(time_ns);
  inside_at_cuts_.push_back(inside_ns_);
  if (const auto reading = times_ ? times_->read() : std::nullopt; reading && cpu_ns_ != kMissing) {
    cpu_ns_ = std::max(cpu_ns_, reading->cpu_ns);
  }
  cpu_at_cuts_.push_back(cpu_ns_);
}

std::optional<ThreadMarks> ThreadStream::take(std::int64_t client) {
  std::optional<ThreadMarks> marks;
  if (!writer_.empty() || (!cpu_at_cuts_.empty() && cpu_at_cuts_.front() != cpu_at_cuts_.back())) {
    marks = {.client = client,
             .thread = serial_,
             .tid = tid_,
             .cpu = pack_deltas(cpu_at_cuts_),
             .inside = pack_deltas(inside_at_cuts_)};
    writer_.finish(*marks);
  }
  cpu_at_cuts_.assign(1, cpu_ns_);
  inside_at_cuts_.assign(1, inside_ns_);
  return marks;
}

}  // namespace jobmeter::recorder
