#include "os/typed.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "os/error.hpp"
#include "os/libc/clock.hpp"
#include "os/text.hpp"

namespace jobmeter {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      diagonal = std::exchange(
          row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (c != b[j - 1] ? 1 : 0)}));
    }
  }
  return row.back();
}

}  // namespace

bool parse_boolean(std::string_view text) {
  const std::string word = lower_case(trim(text));
  if (word == "true" || word == "1" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "0" || word == "no" || word == "off") return false;
  throw Error(fmt::format("'{}' is neither on nor off; write true or false", text));
}

std::optional<double> parse_non_negative(std::string_view text) {
  const auto number = parse_number<double>(trim(text));
  return number && std::isfinite(*number) && *number >= 0 ? number : std::nullopt;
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
      parse_non_negative(std::string_view(word).substr(0, word.size() - unit->first.size()))
          .value_or(0) *
      unit->second;
  if (seconds < 1e-6 || seconds > kLongestS) {
    throw Error(fmt::format(
        "'{}' is not a duration above 0 and within a year; write it like 50ms, 2.5s, 10m or 1h",
        text));
  }
  return std::llround(seconds * kSecond);
}

std::string suggest(std::string_view word, const std::vector<std::string>& known,
                    std::string_view otherwise) {
  const auto distance = [&](const std::string& name) {
    return word.size() > 3 && name.starts_with(word) ? 0 : edit_distance(word, name);
  };
  const auto best = std::ranges::min_element(known, {}, distance);
  if (best == known.end() || distance(*best) > std::min<std::size_t>(2, word.size() / 3))
    return std::string(otherwise);
  return fmt::format("; did you mean {}?", *best);
}

}  // namespace jobmeter
