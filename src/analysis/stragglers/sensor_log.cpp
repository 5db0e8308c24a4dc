#include "analysis/stragglers/sensor_log.hpp"

#include <algorithm>
#include <cmath>

#include "os/libc/clock.hpp"
#include "recording/table.hpp"

namespace jobmeter::straggling {
namespace {

constexpr std::size_t kMostPoints = 512;
constexpr std::size_t kMostCurves = 8192;

/// Some sensors are read once a second.
constexpr std::int64_t kMarginNs = 2 * kSecond;

bool can_explain(const Series& series) {
  constexpr std::string_view kNames[] = {
      "cgroup.throttled_s", "cpu.frequency_hz", "gpu.frequency_hz", "gpu.process_memory_bytes",
      "gpu.throttled",      "pressure.some_s",  "process.blocked",  "process.major_faults"};
  return std::ranges::find(kNames, series.name) != std::end(kNames) ||
         (series.name == "cpu.steal_s" && series.labels.empty());
}

}  // namespace

void SensorLog::Curve::add(std::int64_t time_ns, double value) {
  if (!totals.empty() && time_ns <= totals.back().first) return;
  double total = 0;
  if (!totals.empty()) {
    const auto [before_ns, before] = totals.back();
    total = before + (is_counter ? std::max(value - last_value, 0.0)
                                 : last_value * to_seconds(time_ns - before_ns));
  }
  last_value = value;
  if (totals.size() >= 2 && totals.back().first - totals[totals.size() - 2].first < spacing_ns)
    totals.pop_back();
  totals.emplace_back(time_ns, total);
  if (totals.size() <= kMostPoints) return;
  spacing_ns = 2 * (time_ns - totals.front().first) / static_cast<std::int64_t>(kMostPoints);
  for (std::size_t at = 0; at <= kMostPoints / 2; ++at) totals[at] = totals[2 * at];
  totals.resize(kMostPoints / 2 + 1);
}

double SensorLog::Curve::total_at(std::int64_t time_ns) const {
  const auto after =
      std::ranges::lower_bound(totals, time_ns, {}, &std::pair<std::int64_t, double>::first);
  if (after == totals.begin()) return after->second;
  const auto [from_ns, from] = *(after - 1);
  return std::lerp(from, after->second,
                   to_seconds(time_ns - from_ns) / to_seconds(after->first - from_ns));
}

void SensorLog::keep_only(Period period) {
  kept_ = {
      period.first - kMarginNs,
      std::min(period.second, std::numeric_limits<std::int64_t>::max() - kMarginNs) + kMarginNs};
  for (auto& [key, curve] : curves_) {
    auto& totals = curve.totals;
    const auto first =
        std::ranges::find_if(totals, [&](const auto& point) { return point.first >= kept_.first; });
    if (first - totals.begin() < 2) continue;
    totals.erase(totals.begin(), first - 1);
    curve.spacing_ns = 0;
  }
}

void SensorLog::add_reading(Curve& curve, std::int64_t time_ns, std::int64_t value) const {
  if (value != kMissing && time_ns >= kept_.first && time_ns <= kept_.second)
    curve.add(time_ns, static_cast<double>(value) * curve.scale);
}

void SensorLog::add_threads(const Marks& marks) {
  const std::vector<std::int64_t> cuts = unpack_deltas(marks.cuts);
  for (const ThreadMarks& thread : marks.threads) {
    for (const auto& [name, column] :
         {std::pair("thread.cpu_s", &thread.cpu), {"thread.queued_s", &thread.queued}}) {
      const analysis::SeriesKey key(name, {{"tid", std::to_string(thread.tid)}});
      if (column->bytes.empty() || (curves_.size() >= kMostCurves && !curves_.contains(key)))
        continue;
      const std::vector<std::int64_t> values = unpack_deltas(*column);
      Curve& curve = curves_[key];
      for (std::size_t cut = 0; cut < std::min(cuts.size(), values.size()); ++cut)
        add_reading(curve, cuts[cut], values[cut]);
    }
  }
}

void SensorLog::add(const Shard& shard, const Frame& frame) {
  if (const auto* list = std::get_if<SeriesList>(&frame.body)) {
    for (const Series& series : list->series) {
      Curve* curve = nullptr;
      if (can_explain(series))
        curve =
            &curves_.try_emplace({series.name, series.labels}, Curve{series.counter, series.scale})
                 .first->second;
      tables_[{&shard, list->table}].push_back(curve);
    }
  } else if (const auto* samples = std::get_if<Samples>(&frame.body)) {
    for (const TableRows& rows : samples->tables) {
      const std::vector<Curve*>& table = tables_[{&shard, rows.table}];
      for_each_reading(rows, table.size(),
                       [&](std::size_t at, std::int64_t time_ns, std::int64_t value) {
                         if (table[at] != nullptr) add_reading(*table[at], time_ns, value);
                       });
    }
  } else if (const auto* marks = std::get_if<Marks>(&frame.body)) {
    add_threads(*marks);
  }
}

std::vector<std::pair<Labels, double>> SensorLog::means(const std::string& name,
                                                        const Labels& labels, Period period) const {
  std::vector<std::pair<Labels, double>> found;
  for (auto at = curves_.lower_bound({name, {}}); at != curves_.end() && at->first.first == name;
       ++at) {
    const Curve& curve = at->second;
    if (curve.totals.empty() || !std::ranges::includes(at->first.second, labels)) continue;
    const std::int64_t from_ns = std::max(period.first, curve.totals.front().first);
    const std::int64_t to_ns = std::min(period.second, curve.totals.back().first);
    if (to_ns <= from_ns || to_ns - from_ns < (period.second - period.first) / 3) continue;
    found.emplace_back(at->first.second, (curve.total_at(to_ns) - curve.total_at(from_ns)) /
                                             to_seconds(to_ns - from_ns));
  }
  return found;
}

}  // namespace jobmeter::straggling
