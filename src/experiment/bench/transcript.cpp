#include "experiment/bench/transcript.hpp"

#include <algorithm>
#include <cstdlib>

#include "experiment/bench/rank.hpp"
#include "os/libc/clock.hpp"
#include "os/text.hpp"

namespace jobmeter::experiment::bench {
namespace {

/// A smaller difference may be the launcher's delay, and NTP does better than that.
constexpr std::int64_t kLeastOffsetNs = 250 * kMillisecond;

/// If the line has the mark, it is left with what follows the time.
std::optional<std::int64_t> take_stamp(std::string_view& line, std::string_view mark) {
  const std::size_t at = line.find(mark);
  if (at == std::string_view::npos) return std::nullopt;
  line.remove_prefix(at + mark.size());
  return parse_number(take_until(line, ' '));
}

}  // namespace

void Transcript::add(std::string_view bytes) {
  const std::int64_t now_ns = os::wall_ns();
  pending_ += bytes;
  const std::size_t whole = pending_.rfind('\n') + 1;
  for (std::string_view rest(pending_.data(), whole); !rest.empty();)
    add_line(take_line(rest), now_ns);
  pending_.erase(0, whole);
}

void Transcript::add_line(std::string_view line, std::int64_t now_ns) {
  if (const auto said_ns = take_stamp(line, kHostMark)) {
    has_hosts_apart |= take_word(line) == "apart";
    const auto known = hosts_ahead_ns_.emplace(trim(line), *said_ns - now_ns).first;
    known->second = std::max(known->second, *said_ns - now_ns);
    return;
  }
  if (const auto seen_ns = take_stamp(line, kLineMark)) {
    lines_ahead_ns_ = std::max(lines_ahead_ns_, std::optional(*seen_ns - now_ns));
    log_.read(line, seen_ns);
  }
  text.append(line).push_back('\n');
}

std::vector<BenchmarkResult> Transcript::results() const {
  std::vector<ClockOffset> offsets;
  for (const auto& [host, ahead_ns] : hosts_ahead_ns_) {
    const std::int64_t offset_ns = ahead_ns - lines_ahead_ns_.value_or(ahead_ns);
    if (hosts_ahead_ns_.size() > 1 && std::abs(offset_ns) >= kLeastOffsetNs)
      offsets.push_back({host, offset_ns});
  }
  std::vector<BenchmarkResult> results = log_.results;
  for (BenchmarkResult& result : results) result.clock_offsets = offsets;
  return results;
}

}  // namespace jobmeter::experiment::bench
