#include "sensors/cgroup.hpp"

#include <algorithm>
#include <vector>

#include "os/text.hpp"

namespace jobmeter::sensors {
namespace {
namespace fs = std::filesystem;

struct Ancestry {
  std::vector<fs::path> directories;  ///< from the process's own group up to the mount point
  bool version_1 = false;
};

/// A container's mount starts at its own group while the path names that group as the host sees it.
/// The directories of the path then do not exist, and the mount point is the group.
Ancestry ancestry_of(std::string_view controller, std::string_view membership,
                     const fs::path& root) {
  Ancestry ancestry;
  fs::path group;
  while (!membership.empty() && !ancestry.version_1) {
    std::string_view line = take_line(membership);
    take_until(line, ':');
    std::string_view controllers = take_until(line, ':');
    if (controllers.empty()) group = line;
    while (!controllers.empty()) ancestry.version_1 |= take_until(controllers, ',') == controller;
    if (ancestry.version_1) group = line;
  }
  const fs::path mount = ancestry.version_1 ? root / controller : root;
  std::error_code ignored;
  for (group = group.relative_path(); !group.empty(); group = group.parent_path()) {
    if (fs::is_directory(mount / group, ignored)) ancestry.directories.push_back(mount / group);
  }
  ancestry.directories.push_back(mount);
  return ancestry;
}

std::optional<double> cpu_limit_in(const fs::path& group, bool version_1) {
  const auto text = [&](const char* file) { return os::read_text(group / file).value_or(""); };
  const std::string limit =
      version_1 ? text("cpu.cfs_quota_us") + " " + text("cpu.cfs_period_us") : text("cpu.max");
  std::string_view words = limit;
  const auto quota = take_number(words);  // "max" or -1 if there is none
  const auto period = take_number(words);
  if (!(quota > 0 && period > 0)) return std::nullopt;
  return static_cast<double>(*quota) / static_cast<double>(*period);
}

std::optional<std::int64_t> memory_limit_in(const fs::path& group, bool version_1) {
  constexpr std::int64_t kUnlimited = std::int64_t{1} << 62;
  const auto bytes =
      first_number(os::read_text(group / (version_1 ? "memory.limit_in_bytes" : "memory.max")));
  return bytes > 0 && bytes < kUnlimited ? bytes : std::nullopt;
}

/// Sets `limit` to the tightest, and returns the group that has it, or else the process's own.
template <typename T, typename Read>
fs::path find_tightest(const Ancestry& ancestry, std::optional<T>& limit, Read read) {
  fs::path binding = ancestry.directories.front();
  for (const fs::path& group : ancestry.directories) {
    const std::optional<T> own = read(group, ancestry.version_1);
    if (!own || (limit && *limit <= *own)) continue;
    limit = own;
    binding = group;
  }
  return binding;
}

}  // namespace

Cgroup::Cgroup(std::string_view membership, const fs::path& root) {
  const Ancestry cpu = ancestry_of("cpu", membership, root);
  cpu_statistics_ = os::PolledFile(find_tightest(cpu, cpu_limit_, cpu_limit_in) / "cpu.stat");
  const Ancestry memory = ancestry_of("memory", membership, root);
  const fs::path group = find_tightest(memory, memory_limit_, memory_limit_in);
  memory_use_ =
      os::PolledFile(group / (memory.version_1 ? "memory.usage_in_bytes" : "memory.current"));
  // Version 1 counts a kill only in the group of the process that was killed.
  memory_events_ =
      os::PolledFile(memory.version_1 ? memory.directories.front() / "memory.oom_control"
                                      : group / "memory.events");
}

Cgroup::Reading Cgroup::read() {
  Reading reading;
  if (cpu_limit_) {
    const auto statistics = cpu_statistics_.read();
    const auto microseconds = number_after(statistics, "throttled_usec ");
    reading.throttled_ns =
        microseconds ? *microseconds * 1000 : number_after(statistics, "throttled_time ");
    reading.periods = number_after(statistics, "nr_periods ");
    reading.throttled_periods = number_after(statistics, "nr_throttled ");
  }
  if (memory_limit_) reading.memory_bytes = first_number(memory_use_.read());
  reading.oom_kills = number_after(memory_events_.read(), "oom_kill ");
  return reading;
}

}  // namespace jobmeter::sensors
