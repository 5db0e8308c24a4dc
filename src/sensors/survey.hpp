// A quick look at every sensor, outside a recording.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sensors/sensor.hpp"

namespace jobmeter::sensors {

struct Surveyed {
  struct Reading {
    Series series;
    std::optional<double> value;
    std::optional<double> per_s;  ///< of a counter
    bool headline = false;
  };

  SensorStatus status;
  std::vector<Reading> readings;
};

/// Reads each sensor twice, a quarter of a second apart. This process stands in for a job.
std::vector<Surveyed> survey(const std::optional<std::vector<std::string>>& names,
                             const Options& options);

}  // namespace jobmeter::sensors
