// Finds the command, and turns every failure into one line and an exit code.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "recorder/command.hpp"
#include "recorder/daemon.hpp"
#include "report/terminal.hpp"

namespace jobmeter::cli {

const std::vector<const Command*>& commands() {
  static const std::vector<const Command*> all = {
      &run_command(),     &report_command(),     &stragglers_command(), &compare_command(),
      &watch_command(),   &export_command(),     &import_command(),     &fetch_command(),
      &bench_command(),   &experiment_command(), &netcheck_command(),   &probes_command(),
      &sensors_command(), &recorder_command()};
  return all;
}

const Command* find_command(std::string_view name) {
  const auto found = std::ranges::find(commands(), name, &Command::name);
  return found != commands().end() ? *found : nullptr;
}

void warn(const char* text) {
  os::write_all(STDERR_FILENO, fmt::format("jobmeter: {}\n", report::printable(text)));
}

namespace {

std::string overview() {
  std::string text =
      "jobmeter says where a job's time and energy went.\n\nUsage: jobmeter COMMAND "
      "[OPTIONS]\n\nCommands:\n";
  for (const Command* command : commands()) {
    if (!command->summary.empty())
      text += fmt::format("  {:12}{}\n", command->name, command->summary);
  }
  return text +
         "\n`jobmeter COMMAND --help` lists a command's options. To begin:\n  jobmeter run -- xz "
         "-T2 -k big.file\n";
}

int run_without_command(std::string_view word, const Command* topic) {
  if (word.empty())
    throw UsageError(
        "there is no command; try `jobmeter run -- COMMAND`, or see `jobmeter --help`");
  if (word == "--version" || word == "-V") {
    write_output({}, "jobmeter " JOBMETER_VERSION "\n");
  } else if (word == "--help" || word == "-h" || word == "help") {
    write_output({}, topic != nullptr ? help_for(*topic) : overview());
  } else {
    std::vector<std::string> known;
    for (const Command* command : commands()) {
      if (!command->summary.empty()) known.emplace_back(command->name);
    }
    throw UsageError(fmt::format(
        "unknown command {}{}", word,
        suggest(word, known,
                "; to record a program use `jobmeter run -- PROGRAM`, or see `jobmeter --help`")));
  }
  return 0;
}

int exit_code_for(const std::exception& error, const Command* command) {
  if (const auto* cannot_run = dynamic_cast<const recorder::CannotRun*>(&error))
    return cannot_run->exit_code;
  if (command != nullptr && command->wraps_command) return 125;
  return dynamic_cast<const UsageError*>(&error) != nullptr ? 2 : 1;
}

}  // namespace
}  // namespace jobmeter::cli

int main(int argc, char** argv) {
  using namespace jobmeter::cli;
  const Command* command = nullptr;
  try {
    const std::string_view word = argc > 1 ? argv[1] : "";
    command = find_command(word);
    if (command == nullptr)
      return run_without_command(word, argc > 2 ? find_command(argv[2]) : nullptr);
    const Arguments arguments(*command, argc - 1, argv + 1);
    if (!arguments.flag("help")) return command->run(arguments);
    write_output({}, help_for(*command));
    return 0;
  } catch (const std::exception& error) {
    // A recorder's stderr leads nowhere, and its client reads its stdout.
    if (command == &recorder_command() && isatty(STDOUT_FILENO) == 0)
      jobmeter::recorder::refuse(error.what());
    warn(error.what());
    return exit_code_for(error, command);
  }
}
