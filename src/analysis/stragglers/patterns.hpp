// The ways in which a job loses time with no one rank to blame.
#pragma once

#include "analysis/stragglers/slow_ranks.hpp"

namespace jobmeter::straggling {

/// For each peer group, its ranks' own time in each step.
using Totals = std::vector<Matrix>;

std::optional<Remark> find_stage_imbalance(const Field& field, const Totals& totals,
                                           const std::vector<SlowRank>& slow);

/// Whether so many ranks are slow one after the other that it is none's fault.
bool takes_turns(const Field& field, const std::vector<SlowRank>& slow);

/// A loss that is nearly all one rank's, in too few steps for it to be named, goes to `notes`.
std::optional<Remark> find_rotation(const Field& field, const Totals& totals,
                                    const std::vector<SlowRank>& slow, std::vector<Remark>& notes);

std::optional<Remark> find_slow_network(const Field& field);
std::optional<Remark> find_global_slowdown(const Field& field);

/// A field of the operation's calls in each step, or with none their number. It is kNone where a
/// member lacks a call.
Values sum_calls(const Grid& grid, const Operation& operation, float Operation::Call::*field);

}  // namespace jobmeter::straggling
