#include "sensors/survey.hpp"

#include <unistd.h>

#include "sensors/job.hpp"
#include "sensors/sensors.hpp"

namespace jobmeter::sensors {

std::vector<Surveyed> survey(const std::optional<std::vector<std::string>>& names,
                             const Options& options) {
  Job job;
  job.add(0, {.pid = getpid(), .usage = os::Usage().add(RUSAGE_SELF).add(RUSAGE_CHILDREN)});
  std::vector<Source> sources = open_sources(names, options, job);
  std::vector<std::pair<std::int64_t, std::vector<std::int64_t>>> before;
  for (Source& source : sources) {
    const std::int64_t now = os::monotonic_ns();
    if (source.works()) source.read({now, true});
    before.emplace_back(now, source.table().row());
  }
  os::sleep_ns(kSecond / 4);
  std::vector<Surveyed> all;
  for (Source& source : sources) {
    const auto& [then, old_row] = before[all.size()];
    const std::int64_t now = os::monotonic_ns();
    if (source.works()) source.read({now, true});
    Surveyed& surveyed = all.emplace_back(Surveyed{source.status()});
    for (std::size_t i = 0; source.works() && i < source.table().row().size(); ++i) {
      const Series& series = source.table().series()[i];
      const std::int64_t value = source.table().row()[i];
      const bool headline = std::ranges::count(source.type().headlines, series.name) > 0;
      Surveyed::Reading reading{.series = series,
                                .headline = series.domain || (headline && value != kMissing &&
                                                              !series.labels.contains("cpu"))};
      if (value != kMissing) reading.value = static_cast<double>(value) * series.scale;
      if (series.counter && i < old_row.size() && old_row[i] != kMissing && value >= old_row[i]) {
        reading.per_s =
            static_cast<double>(value - old_row[i]) * series.scale / to_seconds(now - then);
      }
      surveyed.readings.push_back(std::move(reading));
    }
    const auto moves = [](const Surveyed::Reading& reading) { return reading.per_s > 0; };
    if (source.works() && source.type().wraps && std::ranges::none_of(surveyed.readings, moves)) {
      surveyed.status.fix =
          "No counter advances, as in many virtual machines. For an estimate, run with "
          "--power-model IDLE_W:FULL_W.";
    }
  }
  return all;
}

}  // namespace jobmeter::sensors
