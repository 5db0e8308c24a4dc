// The recorded part of a run.
#pragma once

#include "experiment/bench/bench.hpp"
#include "experiment/runner/site.hpp"

namespace jobmeter::experiment::runner {

/// What is done while all hosts record.
struct Workload {
  std::vector<std::vector<std::string>> commands;  ///< for each host
  std::size_t working_hosts = 0;                   ///< the first ones; the others only record
  std::function<void()> call;                      ///< or else it is this, in our own process
  std::int64_t timeout_ns = 0;
};

/// A command's output goes to this file in its host's directory.
inline constexpr const char* kOutputName = "output.log";

/// Throws Error if the workload fails. Recorders and commands have ended, whatever it throws.
void record(Site& site, const Workload& workload);

/// HPL or an OSU test, whose launcher starts the recorders. Throws Error.
void record_bench(Site& site, const Plan& plan, const bench::Workload& workload, const Run& run);

}  // namespace jobmeter::experiment::runner
