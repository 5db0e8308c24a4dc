#pragma once

#include <vector>

#include "analysis/host.hpp"

namespace jobmeter::analysis {

/// Fills in Summary::benchmarks. If there are any, it adds their gaps and replaces the verdict.
void add_benchmarks(const std::vector<Host>& hosts, Summary& summary);

/// The results that passed or were not checked, in a sentence; or the first that failed.
Remark judge_benchmarks(const Summary& summary);

}  // namespace jobmeter::analysis
