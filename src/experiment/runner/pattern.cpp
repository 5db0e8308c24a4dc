#include "experiment/runner/pattern.hpp"

#include <fmt/core.h>

#include <cmath>
#include <fstream>
#include <regex>

#include "os/error.hpp"
#include "os/text.hpp"

namespace jobmeter::experiment::runner {
namespace {

/// The matcher recurses for each character, so a long line would overflow the stack.
constexpr std::size_t kLongestLine = 2000;

}  // namespace

void check_pattern(const std::string& pattern) {
  constexpr const char* kFix = R"(; write it like 'speed: ([\d.]+)')";
  if (pattern.size() > 1000) throw Error(fmt::format("it is longer than 1000 bytes{}", kFix));
  try {
    if (std::regex(pattern).mark_count() != 1)
      throw Error(fmt::format("it needs exactly one group, around the number{}", kFix));
  } catch (const std::regex_error& error) {
    throw Error(fmt::format("this is no regular expression ({}){}", error.what(), kFix));
  }
}

double find_result(const std::string& pattern, const std::filesystem::path& output) {
  const std::regex expression(pattern);
  std::ifstream file(output, std::ios::binary);
  std::optional<std::string> found;
  std::string line;
  std::smatch match;
  for (int c = 0; c != EOF;) {
    c = file.rdbuf()->sbumpc();
    if (c != EOF && c != '\n' && c != '\r') {
      if (line.size() <= kLongestLine) line += static_cast<char>(c);
      continue;
    }
    if (line.size() <= kLongestLine && std::regex_search(line, match, expression))
      found = match.str(1);
    line.clear();
  }
  if (!found) throw Error("no line of its output matches the pattern for its result");
  std::string_view digits = trim(*found);
  if (digits.starts_with('+')) digits.remove_prefix(1);
  const std::optional<double> number = parse_number<double>(digits);
  if (!number || !std::isfinite(*number))
    throw Error(fmt::format("its result, '{:.60}', is no number", *found));
  return *number;
}

}  // namespace jobmeter::experiment::runner
