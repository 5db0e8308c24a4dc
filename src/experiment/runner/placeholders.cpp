#include "experiment/runner/placeholders.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "experiment/remote.hpp"
#include "formats/export/spelling.hpp"
#include "os/error.hpp"
#include "os/typed.hpp"

namespace jobmeter::experiment::runner {
namespace {

/// The name of the placeholder that starts there; "" if none does.
std::string_view placeholder_at(std::string_view command, std::size_t at) {
  if (command[at] != '{' || (at > 0 && command[at - 1] == '$')) return "";
  const std::size_t end = command.find_first_of("{}", at + 1);
  if (end == std::string_view::npos || command[end] != '}') return "";
  const std::string_view name = command.substr(at + 1, end - at - 1);
  return is_placeholder_name(name) ? name : "";
}

/// Follows a script, to tell which quotes are open. Inside $(...) they start afresh.
class Quoting {
 public:
  /// ' or ", or something else outside of quotes.
  char innermost() const { return open_.back(); }

  void take(char c) {
    const char before = std::exchange(previous_, c);
    const char inner = innermost();
    if (inner == '#') {
      if (c == '\n') open_.pop_back();
    } else if (inner == '\'' ? c != inner : before == '\\') {
      previous_ = '_';
    } else if (c == inner) {
      open_.pop_back();
    } else if (c == '(' && (inner != '"' || before == '$')) {
      open_ += ')';
    } else if (c == '`' || (inner != '"' && (c == '"' || c == '\'' || starts_comment(before, c)))) {
      open_ += c;
    }
  }

 private:
  static bool starts_comment(char before, char c) {
    return c == '#' && (before == ' ' || before == '\t' || before == '\n');
  }

  std::string open_{'\0'};
  char previous_ = '\n';
};

}  // namespace

bool is_placeholder_name(std::string_view name) {
  return !name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) != 0 &&
         formats::plain_word(name, "-") == name;
}

void check_placeholders(std::string_view command, const std::vector<std::string>& known) {
  for (std::size_t at = 0; at < command.size(); ++at) {
    const std::string_view name = placeholder_at(command, at);
    if (name.empty() || std::ranges::count(known, name) > 0) continue;
    throw Error(fmt::format(
        "{{{}}} is no placeholder here{}", name,
        suggest(name, known,
                fmt::format("; use {{{}}}, or write {{ {} }} if the braces are meant for awk",
                            fmt::join(known, "}, {"), name))));
  }
}

std::string fill_placeholders(std::string_view command, const results::NamedValues& values) {
  std::string variables, script;
  Quoting quoting;
  for (std::size_t at = 0; at < command.size(); ++at) {
    const std::string_view name = placeholder_at(command, at);
    const auto found = std::ranges::find(values, name, &results::NamedValues::value_type::first);
    quoting.take(command[at]);
    if (found == values.end()) {
      script += command[at];
      continue;
    }
    const std::string& value = found->second;
    if (!value.empty() && formats::plain_word(value, ".,:/+-@%") == value) {
      script += value;
    } else {
      variables += fmt::format("jobmeter_{}={}; ", at, shell_quoted(value));
      const char quote = quoting.innermost();
      script += fmt::format("{1}{2}${{jobmeter_{0}}}{2}{1}", at, quote == '\'' ? "'" : "",
                            quote == '"' ? "" : "\"");
    }
    at += name.size() + 1;
  }
  return variables + script;
}

}  // namespace jobmeter::experiment::runner
