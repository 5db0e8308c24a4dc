#pragma once

#include <filesystem>

#include "experiment/runner/plan.hpp"

namespace jobmeter::experiment::runner {

/// Fills in a run from its recording and its output. An idle run has no benchmark. Throws Error if
/// they show that it has failed.
void read_figures(const std::filesystem::path& output, const Plan::Benchmark* benchmark, Run& run);

}  // namespace jobmeter::experiment::runner
