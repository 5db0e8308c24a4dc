// Reading options' values. Each function throws Error with what is wrong and what would be right.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "os/text.hpp"
#include "sensors/sensor.hpp"

namespace jobmeter::cli {

bool parse_boolean(std::string_view text);

/// For a format that is text or json.
bool asks_for_json(std::string_view text);

/// A positive duration such as 50ms, 2s or 1h; a bare number is seconds.
std::int64_t parse_duration_ns(std::string_view text);

double parse_amount(std::string_view text);

/// Names with commas or spaces between them, or "none".
std::vector<std::string> parse_sensor_names(std::string_view text);

/// Returns its absolute path.
std::string parse_directory(std::string_view text);

}  // namespace jobmeter::cli
