#include "cli/commands.hpp"

namespace jobmeter::cli {

const Command& bench_command() {
  static const Command command{.name = "bench"};
  return command;
}

}  // namespace jobmeter::cli
