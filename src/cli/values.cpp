#include "cli/values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "os/error.hpp"
#include "os/text.hpp"
#include "sensors/sensors.hpp"

namespace jobmeter::cli {
namespace {

std::optional<double> non_negative(std::string_view text) {
  const auto number = parse_number<double>(trim(text));
  return number && std::isfinite(*number) && *number >= 0 ? number : std::nullopt;
}

}  // namespace

bool parse_boolean(std::string_view text) {
  const std::string word = lower_case(trim(text));
  if (word == "true" || word == "1" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "0" || word == "no" || word == "off") return false;
  throw Error(fmt::format("'{}' is neither on nor off; write true or false", text));
}

bool asks_for_json(std::string_view text) {
  const std::string name = lower_case(text);
  if (name == "text" || name == "json") return name == "json";
  throw Error(fmt::format("this command has no format named '{}'; use text or json", text));
}

std::int64_t parse_duration_ns(std::string_view text) {
  constexpr std::pair<std::string_view, double> kUnits[] = {{"us", 1e-6}, {"ms", 1e-3}, {"min", 60},
                                                            {"sec", 1},   {"s", 1},     {"m", 60},
                                                            {"h", 3600},  {"d", 86400}, {"", 1}};
  constexpr double kLongestS = 366 * 86400.0;
  const std::string word = lower_case(trim(text));
  const auto* unit =
      std::ranges::find_if(kUnits, [&](const auto& known) { return word.ends_with(known.first); });
  const double seconds =
      non_negative(std::string_view(word).substr(0, word.size() - unit->first.size())).value_or(0) *
      unit->second;
  if (seconds < 1e-6 || seconds > kLongestS) {
    throw Error(fmt::format(
        "'{}' is not a duration above 0 and within a year; write it like 50ms, 2.5s, 10m or 1h",
        text));
  }
  return std::llround(seconds * kSecond);
}

double parse_amount(std::string_view text) {
  if (const auto amount = non_negative(text)) return *amount;
  throw Error(fmt::format(
      "'{}' is not a number of 0 or more; write it like 0.25, with a point and no unit", text));
}

std::vector<std::string> parse_sensor_names(std::string_view text) {
  std::string words = lower_case(text);
  std::ranges::replace_if(
      words, [](char c) { return c == ',' || c == ';'; }, ' ');
  std::vector<std::string> names;
  if (trim(words) == "none") return names;
  for (std::string_view rest = words, name; !(name = take_word(rest)).empty();)
    names.emplace_back(sensors::sensor_type(name).name);
  return names;
}

std::string parse_directory(std::string_view text) {
  std::error_code error;
  if (!std::filesystem::is_directory(text, error))
    throw Error(fmt::format("'{}' is not a directory; check its path", text));
  return std::filesystem::absolute(text);
}

}  // namespace jobmeter::cli
