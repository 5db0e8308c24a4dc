#pragma once

#include <string>

#include "analysis/live/snapshot.hpp"

namespace jobmeter::report {

/// In Prometheus's text format, as docs/watching.md lists it. Present values are given only for
/// what is running, and for nothing unless the file will be kept up to date, as `watched` says.
std::string render_prometheus(const Snapshot& snapshot, const Stragglers& stragglers,
                              const std::string& recording, bool watched);

}  // namespace jobmeter::report
