// The list of sensors, and the choice among them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sensors/sensor.hpp"

namespace jobmeter::sensors {

std::span<const SensorType* const> sensor_types();

/// Throws Error, naming the sensors that there are, if there is none of this name.
const SensorType& sensor_type(std::string_view name);

/// Names with commas or spaces between them, or "none". Throws Error.
std::vector<std::string> parse_sensor_names(std::string_view text);

struct Choice {
  const SensorType* type = nullptr;
  std::string name;
  std::size_t instance = 0;
  std::int64_t period_ns = 0;
  bool named = false;
  bool configured = false;
};

/// The named sensors, or with no list the default ones; and those that an option asks for.
std::vector<Choice> choose_sensors(const std::optional<std::vector<std::string>>& names,
                                   const Options& options, std::int64_t interval_ns);

}  // namespace jobmeter::sensors
