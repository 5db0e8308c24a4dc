// With one wrapper for each rank, the last to finish gives the summary, so nobody waits for a rank
// that is still working. If a rank fails, it gives the summary, since launchers then kill the rest.
#pragma once

#include "protocol/identity.hpp"
#include "recorder/wrapper.hpp"

namespace jobmeter::recorder {

enum class Turn {
  none,
  update,  ///< write the report again, though a rank that failed has spoken
  speak,
};

/// If ranks are missing it waits two seconds for them.
Turn find_turn(const Outcome& outcome, const protocol::Identity& identity);

}  // namespace jobmeter::recorder
