// The scripts in packaging/ ask this what may come next, and know nothing of the commands.
#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.hpp"
#include "cli/help.hpp"
#include "cli/values.hpp"

namespace jobmeter::cli {
namespace {

constexpr const char* kFiles = "files\n";

class Candidates {
 public:
  explicit Candidates(std::string_view typed) : typed_(typed) {}

  void offer(std::string_view word, std::string_view meaning = {}) {
    if (word.starts_with(typed_))
      answer_ += fmt::format("{}{}{}\n", word, meaning.empty() ? "" : "\t", meaning);
  }

  const std::string& answer() const { return answer_; }

 private:
  std::string_view typed_;
  std::string answer_ = "words\n";
};

/// `kind` is what the help calls the value or the operand.
std::string complete_value(std::string_view kind, std::string_view typed) {
  Candidates candidates(typed);
  if (kind.find('|') != std::string_view::npos) {
    for (const std::string& choice : split_choices(kind)) candidates.offer(choice);
  }
  const auto is_kind = [&](std::string_view path) { return kind.starts_with(path); };
  const auto paths = {"FILE", "DIR", "PATH", "REC", "PLAN", "BASELINE"};
  return std::ranges::any_of(paths, is_kind) ? kFiles : candidates.answer();
}

std::string complete_option_value(const Option& option, std::string_view typed) {
  if (option.name != std::string_view("sensors"))
    return complete_value(option.value != nullptr ? option.value : "", typed);
  Candidates candidates(typed);
  candidates.offer("none");
  const std::string_view earlier = typed.substr(0, typed.rfind(',') + 1);
  for (const sensors::SensorType* type : sensors::sensor_types()) {
    if (type->use != sensors::Use::if_configured)
      candidates.offer(fmt::format("{}{}", earlier, type->name));
  }
  return candidates.answer();
}

/// The option that `word` ends with, so that the next word may be its value. Null if there is none.
const Option* last_option_in(std::string_view word, const std::vector<Option>& options) {
  const auto named = [&](std::string_view name) { return name == word.substr(2); };
  if (word.starts_with("--")) {
    const auto found = std::ranges::find_if(options, named, &Option::name);
    return found != options.end() ? &*found : nullptr;
  }
  for (std::size_t i = 1; i < word.size(); ++i) {
    const auto found = std::ranges::find(options, word[i], &Option::letter);
    if (found != options.end() && found->value != nullptr)
      return i + 1 == word.size() ? &*found : nullptr;
  }
  return nullptr;
}

std::string complete_command(const Command& command, std::span<const std::string_view> words) {
  const std::vector<Option> options = options_of(command);
  const std::string_view typed = words.back();
  const bool wraps = command.wraps_command || command.follows_argparse;
  bool takes_options = true;
  for (std::size_t i = 1; i < words.size(); ++i) {
    const bool is_option = takes_options && words[i].starts_with('-');
    if (wraps && !is_option) return fmt::format("command {}\n", i + 1);
    if (i + 1 == words.size() || !is_option) continue;
    takes_options = words[i] != "--";
    const Option* option = last_option_in(words[i], options);
    if (option != nullptr && option->value != nullptr && ++i + 1 == words.size())
      return complete_option_value(*option, typed);
  }
  if (!takes_options || (!typed.starts_with('-') && !command.operands.empty()))
    return complete_value(command.operands.substr(0, command.operands.find(' ')), typed);
  if (const std::size_t equals = typed.find('='); equals != std::string_view::npos) {
    if (const Option* option = last_option_in(typed.substr(0, equals), options))
      return complete_option_value(*option, typed.substr(equals + 1));
  }
  Candidates candidates(typed);
  for (const Option& option : options)
    candidates.offer(fmt::format("--{}", option.name), option.help);
  return candidates.answer();
}

}  // namespace

std::string completions(std::span<const std::string_view> words) {
  Candidates candidates(words.empty() ? "" : words.back());
  if (words.size() > 1 && words[0] != "help") {
    const Command* command = find_command(words[0]);
    return command != nullptr ? complete_command(*command, words) : candidates.answer();
  }
  for (const Command* command : public_commands())
    candidates.offer(command->name, command->summary);
  if (words.size() == 1 && words[0].starts_with('-')) {
    candidates.offer("--help", "list the commands");
    candidates.offer("--version", "show the version");
  }
  return candidates.answer();
}

}  // namespace jobmeter::cli
