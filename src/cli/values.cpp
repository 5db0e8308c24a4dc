#include "cli/values.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "os/error.hpp"
#include "os/text.hpp"

namespace jobmeter::cli {

bool asks_for_json(std::string_view text) {
  const std::string name = lower_case(text);
  if (name == "text" || name == "json") return name == "json";
  throw Error(fmt::format("this command has no format named '{}'; use text or json", text));
}

double parse_amount(std::string_view text) {
  if (const auto amount = parse_non_negative(text)) return *amount;
  throw Error(fmt::format(
      "'{}' is not a number of 0 or more; write it like 0.25, with a point and no unit", text));
}

std::string parse_directory(std::string_view text) {
  std::error_code error;
  if (!std::filesystem::is_directory(text, error))
    throw Error(fmt::format("'{}' is not a directory; check its path", text));
  return std::filesystem::absolute(text);
}

}  // namespace jobmeter::cli
