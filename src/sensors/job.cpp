#include "sensors/job.hpp"

#include <algorithm>

namespace jobmeter::sensors {
bool Job::covers(int pid) const {
  if (trees_.empty()) return false;
  const std::vector<int> lineage = os::lineage_of(pid);
  return std::ranges::any_of(trees_, [&](const auto& entry) {
    return !entry.second.ending &&
           std::ranges::count(lineage, entry.second.processes.root().pid) > 0;
  });
}

void Job::add(std::int64_t id, const ProcessTree::Root& root) {
  ProcessTree processes(root);
  for (const ProcessTree::Member* member : processes.job_members()) {
    for (auto& [other, tree] : trees_) tree.ending |= tree.processes.root().pid == member->pid;
  }
  trees_.emplace(id, Tree{std::move(processes)});
}

void Job::end(std::int64_t id, const std::optional<os::Usage>& usage) {
  const auto found = trees_.find(id);
  if (found == trees_.end()) return;
  found->second.ending = true;
  if (usage) found->second.processes.settle(*usage);
}

void Job::prune() {
  std::erase_if(trees_, [](const auto& entry) { return entry.second.ending; });
}

}  // namespace jobmeter::sensors
