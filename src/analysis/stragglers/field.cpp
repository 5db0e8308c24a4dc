#include "analysis/stragglers/field.hpp"

#include <algorithm>

#include "analysis/stragglers/names.hpp"

namespace jobmeter::straggling {

Matrix Field::own_time(std::uint32_t phase, const RankSet& set) const {
  Matrix time_s = grid.self_time(phase, set);
  if (!hides_waiting[phase]) return time_s;
  const bool is_all_waiting = set.size() == 1 || names_collective(grid.team.phases[phase].name);
  Values least_s(time_s.steps(), is_all_waiting ? 0 : std::numeric_limits<float>::max());
  for (const bool is_second_pass : {false, true}) {
    for (std::size_t rank = 0; rank < set.size(); ++rank) {
      for (std::size_t step = 0; step < least_s.size(); ++step) {
        float& own_s = time_s[rank][step];
        if (own_s < least_s[step]) least_s[step] = own_s;
        if (is_second_pass && !std::isnan(own_s)) own_s = least_s[step];
      }
    }
  }
  return time_s;
}

Matrix Field::total_time(const PeerGroup& group, bool only_shared) const {
  Matrix total_s(group.ranks.size(), grid.steps.size(), 0);
  for (std::size_t rank = 0; rank < group.ranks.size(); ++rank)
    grid.sum_rows(grid.ranks[group.ranks[rank]], total_s[rank], [](std::size_t) { return kNone; });
  for (const std::uint32_t phase : grid.work_phases) {
    if (!only_shared || group.shares[phase]) total_s.add(own_time(phase, group.ranks));
  }
  return total_s;
}

bool Field::is_chosen(std::uint32_t phase) const {
  const auto is_listed = [&](const std::string& name) {
    return std::ranges::find(options.phases, name) != options.phases.end();
  };
  return options.phases.empty() || std::ranges::any_of(grid.team.path_of(phase), is_listed);
}

}  // namespace jobmeter::straggling
