// The limits that control groups, of version 1 or 2, put on a process.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "os/file.hpp"

namespace jobmeter::sensors {

class Cgroup {
 public:
  /// `membership` is the text of /proc/PID/cgroup, and `root` is normally /sys/fs/cgroup.
  Cgroup(std::string_view membership, const std::filesystem::path& root);

  // An ancestor's limit binds too, so these are the tightest on the way up to the root.
  std::optional<double> cpu_limit() const { return cpu_limit_; }
  std::optional<std::int64_t> memory_limit_bytes() const { return memory_limit_; }

  struct Reading {
    std::optional<std::int64_t> throttled_ns, periods, throttled_periods, memory_bytes, oom_kills;
  };

  /// Reads the groups that set those limits.
  Reading read();

 private:
  std::optional<double> cpu_limit_;
  std::optional<std::int64_t> memory_limit_;
  os::PolledFile cpu_statistics_, memory_use_, memory_events_;
};

}  // namespace jobmeter::sensors
