// Replays all marks of one host in order of time, one sampling interval after the other.
#pragma once

#include "analysis/energy.hpp"
#include "analysis/host.hpp"
#include "analysis/process_replay.hpp"

namespace jobmeter::analysis {

void replay_marks(const Host& host, const HostEnergy& energy, MarkTotals& totals);

}  // namespace jobmeter::analysis
