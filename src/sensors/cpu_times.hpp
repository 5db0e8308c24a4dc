// One "cpu" row of /proc/stat.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "os/process.hpp"
#include "os/text.hpp"
#include "sensors/counter.hpp"

namespace jobmeter::sensors {

class CpuTimes {
 public:
  enum Field { user, nice, system, idle, iowait, irq, softirq, steal, guest, guest_nice, kFields };

  /// Takes the row without its first word. Old kernels leave the last fields out.
  bool update(std::string_view row) {
    const std::int64_t hotplug_step = 3 * kSecond / os::nanoseconds_per_tick();
    for (std::size_t field = 0; field < kFields; ++field) {
      const auto raw = take_number(row);
      if (!raw) return field > idle;
      ticks_[field] = counters_[field].update(*raw, hotplug_step);
    }
    return true;
  }

  std::int64_t ticks(std::size_t field) const { return ticks_[field]; }

  // Guest time is already inside user and nice.
  std::int64_t busy() const {
    return ticks_[user] + ticks_[nice] + ticks_[system] + ticks_[irq] + ticks_[softirq];
  }
  std::int64_t total() const { return busy() + ticks_[idle] + ticks_[iowait] + ticks_[steal]; }

 private:
  std::array<JitteryCounter, kFields> counters_;
  std::array<std::int64_t, kFields> ticks_{};
};

}  // namespace jobmeter::sensors
