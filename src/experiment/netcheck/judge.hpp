#pragma once

#include "experiment/netcheck/netcheck.hpp"

namespace jobmeter::experiment::netcheck {

/// A link with no rate is blocked after this many failed transfers.
inline constexpr int kTransfersToBlock = 2;

/// Fills in the faults, the medians and the findings from what was measured.
void judge(Result& result, const Settings& settings);

/// Fills in the gaps and the verdict. judge() calls it last.
void sum_up(Result& result, const Settings& settings);

std::string format_latency(Figure latency_s);
std::string format_bandwidth(Figure bits_per_s);

}  // namespace jobmeter::experiment::netcheck
