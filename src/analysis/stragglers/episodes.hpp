// Finds the stretches in which one rank is slower than its peers, beyond what chance would give
// among so many ranks, phases and steps.
#pragma once

#include "analysis/stragglers/statistics.hpp"

namespace jobmeter::straggling {

struct Episode {
  std::size_t rank = 0;  ///< in the matrix
  Range range;
  double excess_s = 0;  ///< in all
};

struct EpisodeTest {
  std::span<const float> length_s;  ///< of the steps
  float least_rise = 0;             ///< the threshold, less 1
  double tries = 1;                 ///< how many series the whole job has to test
};

/// At most one for each rank. `time_s` has the own times of a peer group.
std::vector<Episode> find_episodes(const Matrix& time_s, const EpisodeTest& test);

/// A stretch in which a series of times lies well above where it began.
struct Rise {
  Range range;
  float before_s = 0, during_s = 0;
};

/// With `sizes`, the time must rise for each unit of size too.
std::optional<Rise> find_rise(const Values& time_s, const EpisodeTest& test,
                              const Values& sizes = {});

}  // namespace jobmeter::straggling
