#include "cli/commands.hpp"

namespace jobmeter::cli {

const Command& netcheck_command() {
  static const Command command{.name = "netcheck"};
  return command;
}

}  // namespace jobmeter::cli
