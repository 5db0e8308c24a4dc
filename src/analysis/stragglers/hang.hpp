// Names the rank that has stopped or died while the others wait for it.
#pragma once

#include "analysis/stragglers/roster.hpp"
#include "analysis/stragglers/step_log.hpp"

namespace jobmeter::straggling {

struct Hang {
  Remark finding;
  std::vector<Stragglers::Culprit> culprits;  ///< none if nothing tells the ranks apart
};

/// `longest_step_s` is of the steps that ended well.
std::optional<Hang> find_hang(const Team& team, const Roster& roster, double longest_step_s);

}  // namespace jobmeter::straggling
