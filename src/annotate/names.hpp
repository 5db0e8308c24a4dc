// The process's table of names. It outlives recordings, and is copied into each one's arena.
#pragma once

#include <cstddef>

#include "protocol/arena.hpp"

namespace jobmeter::annotate {

/// Brings an arena that has `copied` bytes of the table up to date, and returns how many it then
/// has. Call it with the Guard held.
std::size_t copy_names(const protocol::Arena& arena, std::size_t copied);

}  // namespace jobmeter::annotate
