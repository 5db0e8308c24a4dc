// The benchmarks that need no command: sleep, HPL and OSU's tests.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "analysis/summary.hpp"
#include "experiment/bench/bench.hpp"
#include "experiment/runner/plan.hpp"

namespace jobmeter::experiment::runner {

/// Throws Error unless the type has such a parameter, and takes these values.
void check_builtin_parameter(Plan::Benchmark::Type type, const Axis& parameter);

/// The one that it cannot do without, if any, and an example of its value.
std::pair<std::string, std::string> needed_parameter(Plan::Benchmark::Type type);

/// Gives the case its unit, and says which way is better.
void describe_builtin_result(Plan::Benchmark::Type type, results::Case& what);

std::vector<std::string> sleep_command(std::int64_t duration_ns);
std::vector<std::string> sleep_command(const results::Case& what);

/// Empty unless it is HPL or OSU.
std::optional<bench::Workload> bench_workload(Plan::Benchmark::Type type,
                                              const results::Case& what);

/// HPL's time and energy become those of its solve. Throws Error if there is no result.
void read_builtin_result(Plan::Benchmark::Type type, const Summary& summary, Run& run);

}  // namespace jobmeter::experiment::runner
