#include "cli/commands.hpp"

namespace jobmeter::cli {

const Command& experiment_command() {
  static const Command command{.name = "experiment"};
  return command;
}

}  // namespace jobmeter::cli
