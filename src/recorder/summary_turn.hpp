// With one wrapper for each rank, the last to finish gives the summary. So nobody waits for a rank
// that is still working.
#pragma once

#include <filesystem>

#include "protocol/identity.hpp"

namespace jobmeter::recorder {

/// Call it when this wrapper has left, and was the last of its role on its host. If ranks are
/// missing it waits two seconds for them.
bool takes_summary_turn(const std::filesystem::path& recording, const protocol::Identity& identity);

}  // namespace jobmeter::recorder
