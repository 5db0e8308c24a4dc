// Reading options' values. Each function throws Error with what is wrong and what would be right.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "os/text.hpp"
#include "os/typed.hpp"
#include "sensors/sensors.hpp"

namespace jobmeter::cli {

using sensors::parse_sensor_names;

/// For a format that is text or json.
bool asks_for_json(std::string_view text);

double parse_amount(std::string_view text);

/// Returns its absolute path.
std::string parse_directory(std::string_view text);

}  // namespace jobmeter::cli
