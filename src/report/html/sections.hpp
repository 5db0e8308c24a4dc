// The sections that only some jobs have. Each is "" for the others.
#pragma once

#include <string>

#include "report/benchmarks.hpp"

namespace jobmeter::report::html {

/// assets/benchmarks.js finds each group's charts by its index.
std::string benchmark_sections(const std::vector<BenchmarkGroup>& groups);

std::string stragglers_section(const Summary& summary);
std::string communication_section(const Summary& summary);

}  // namespace jobmeter::report::html
