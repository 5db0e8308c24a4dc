// One run, from its set-up to its figures.
#pragma once

#include "experiment/runner/journal.hpp"
#include "experiment/runner/schedule.hpp"
#include "experiment/runner/site.hpp"

namespace jobmeter::experiment::runner {

using Warn = std::function<void(const std::string&)>;

/// What lasts from run to run.
struct Stage {
  const Plan& plan;
  const Schedule& schedule;
  Site& site;
  Journal& journal;
  Warn warn;
};

/// A failure is left in the run. What it throws interrupts the experiment, and comes after the
/// monitors' stops and the clean-ups. Those that could not be done stay in the journal as debts.
Run perform(const Stage& stage, Run run);

/// Runs what an earlier runner has left undone, on the hosts that it had.
void settle_debts(const Plan& plan, const Place& place, Journal& journal, const Warn& warn);

}  // namespace jobmeter::experiment::runner
