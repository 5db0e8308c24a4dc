// The start of a recorder process. It answers the client that started it on standard output, as
// protocol::start_recorder() expects.
#pragma once

#include <string>

#include "recorder/destination.hpp"

namespace jobmeter::recorder {

// These return if the run has a recorder already, and throw Error if they cannot record.

/// With `force`, a recording that holds only another run is no obstacle.
void serve_ticket(const std::string& ticket, bool force);

void serve_new_run(const Plan& plan);

/// Gives the client the cause of a failure.
void refuse(const std::string& cause);

}  // namespace jobmeter::recorder
