// What the figures mean. docs/reports.md lists each kind of remark with its rule.
#pragma once

#include <vector>

#include "analysis/resources.hpp"

namespace jobmeter::analysis {

Remark judge(const Summary& summary, const Symptoms& symptoms);

std::vector<Remark> find_findings(const Summary& summary, const Symptoms& symptoms);

/// What could not be measured, and why.
std::vector<Remark> find_gaps(const Summary& summary);

/// Whether its energy leaves out a host, or some of the time.
bool has_energy_gap(const Summary& run);

}  // namespace jobmeter::analysis
