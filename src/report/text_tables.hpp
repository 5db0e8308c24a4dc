// The tables of the text report. Each is "" if it would be empty.
#pragma once

#include <string>

#include "report/text.hpp"

namespace jobmeter::report {

std::string phase_tables(const Summary& summary, const TextOptions& options);
std::string rank_table(const Summary& summary, const TextOptions& options);

/// "succeeded", "failed with exit code 3" or "was killed by SIGKILL"; "" if neither is known.
std::string describe_ending(Count exit_code, Count signal);

}  // namespace jobmeter::report
