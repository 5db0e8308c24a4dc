// What the launcher starts for each rank: `jobmeter bench rank`, which is `jobmeter run` with HPL's
// input at hand. Rank 0 puts the time before each line of the benchmark's, so that no delay in the
// launcher moves a result in time.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocol/link.hpp"

namespace jobmeter::experiment::bench {

// Settings can hold secrets, so a rank gets its orders from variables.
inline constexpr const char* kSettingsVariable = "JOBMETER_BENCH_SETTINGS";  ///< a ticket
inline constexpr const char* kHplVariable = "JOBMETER_BENCH_HPL";            ///< "N,NB,P,Q"
/// A hidden directory in the recording. A host that does not see it shares no file system with
/// ours, and records in spare_directory().
inline constexpr const char* kTokenVariable = "JOBMETER_BENCH_TOKEN";

/// Each is followed by nanoseconds since 1970 and a space.
inline constexpr std::string_view kLineMark = "jobmeter-line ";  ///< and a line of rank 0's
/// And "shared" or "apart", and the host's name. A rank says it first and last.
inline constexpr std::string_view kHostMark = "jobmeter-host ";

std::string spare_directory(std::string_view token);

/// Ends as the command did. Throws Error if that could not start.
[[noreturn]] void run_rank(const std::vector<std::string>& command,
                           protocol::Link::NoticeHandler warn);

}  // namespace jobmeter::experiment::bench
