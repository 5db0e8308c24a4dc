#include "cli/commands.hpp"

namespace jobmeter::cli {

const Command& stragglers_command() {
  static const Command command{.name = "stragglers"};
  return command;
}

}  // namespace jobmeter::cli
