#pragma once

#include "analysis/stragglers/result.hpp"
#include "recording/recording.hpp"

namespace jobmeter {

/// With no role of several ranks, the verdict is not_enough_data. Throws Error if the options name
/// a role that the recording does not have.
Stragglers find_stragglers(const Recording& recording, const StragglerOptions& options);

}  // namespace jobmeter
