// The process's table of names. It outlives recordings, and is copied into each one's arena.
#pragma once

#include <string_view>

namespace jobmeter::annotate {

/// Every name so far, laid out as in an arena. Call it with the Guard held.
std::string_view all_names();

}  // namespace jobmeter::annotate
