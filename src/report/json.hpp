#pragma once

#include <string>

#include "analysis/summary.hpp"

namespace jobmeter::report {

/// As docs/report.schema.json defines it.
std::string render_json(const Summary& summary);

}  // namespace jobmeter::report
