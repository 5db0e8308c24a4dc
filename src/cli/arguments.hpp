// A command's options, from its command line, the environment and a config file, in that order.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/error.hpp"

namespace jobmeter::cli {

struct UsageError : Error {
  using Error::Error;
};

struct Option {
  const char* name;
  char letter;        ///< or 0
  const char* value;  ///< what the help calls it; null for a flag
  const char* help;
  /// A setting can also be given as JOBMETER_<NAME>, or at the top of a config file.
  bool setting = true;
};

class Arguments;

struct Command {
  std::string_view name;
  std::string_view operands;
  std::string_view summary;  ///< empty for a command that is not meant for people
  std::string_view examples;
  std::vector<Option> options;
  /// The first operand ends the options, and jobmeter's own failures exit with 125.
  bool wraps_command = false;
  /// Given this option, the command needs no other, so neither variables nor a config file are
  /// read.
  const char* sufficient_option = "help";
  int (*run)(const Arguments&) = nullptr;
};

struct Given {
  std::string value;
  std::string source;  ///< as the user would recognise it, such as "--interval"
};

class Arguments {
 public:
  /// `argv[0]` is the command's name. Throws UsageError.
  Arguments(const Command& command, int argc, char** argv);

  const std::vector<std::string>& operands() const { return operands_; }
  bool flag(const std::string& name) const;
  std::optional<std::string> text(const std::string& name) const;

  /// `parse` throws Error with what is wrong; the message then gains where the value came from.
  template <typename Parse>
  auto value(const std::string& name, Parse parse) const
      -> std::optional<decltype(parse(std::string_view()))> {
    const auto found = given_.find(name);
    if (found == given_.end()) return std::nullopt;
    try {
      return parse(found->second.value);
    } catch (const Error& error) {
      throw UsageError(found->second.source + ": " + error.what());
    }
  }

 private:
  void read_command_line(const Command& command, int argc, char** argv);
  void read_environment(const Command& command);

  std::map<std::string, Given> given_;
  std::vector<std::string> operands_;
};

/// "; did you mean X?" if one of `known` is close to `word`, and else `otherwise`.
std::string suggest(std::string_view word, const std::vector<std::string>& known,
                    std::string_view otherwise);

std::string help_for(const Command& command);

}  // namespace jobmeter::cli
