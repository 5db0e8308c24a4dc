// A process that cannot join its run says so by making a directory, named after its pid, in one
// that the recorder keeps beside its socket. That needs neither a descriptor nor an answer.
#pragma once

namespace jobmeter::protocol {

/// Follows the socket's path.
inline constexpr const char* kAbsenteesSuffix = ".absent";

void report_absence(const char* ticket);

}  // namespace jobmeter::protocol
