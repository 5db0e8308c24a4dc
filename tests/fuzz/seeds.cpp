// Usage: fuzz_seeds DIRECTORY. Writes each target's seeds into a folder of its name, and fails if
// one is refused, since fuzzing would then start from nothing.
#include <fmt/core.h>

#include "targets/target.hpp"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): it is then a failed test
  using namespace jobmeter::fuzz;
  if (argc != 2) return 2;
  int status = 0;
  for (const Target& target : all_targets()) {
    for (int number = 0; const std::string& seed : target.seeds()) {
      const auto path =
          write_file(fmt::format("{}/{}/seed-{}", argv[1], target.name, ++number), seed);
      if (accepts(target, seed)) continue;
      fmt::print(stderr, "{} is refused\n", path.string());
      status = 1;
    }
  }
  return status;
}
