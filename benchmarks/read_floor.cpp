// The least that a sampler of cpu, memory and network can do: wake ten times a second, and read the
// files that those sensors read, as often as they do. It runs until it is killed.
#include <fcntl.h>
#include <unistd.h>

#include <vector>

#include "os/libc/clock.hpp"

int main() {
  using namespace jobmeter;
  const auto open_file = [](const char* path) { return open(path, O_RDONLY); };
  const int each_tick[] = {open_file("/proc/stat"), open_file("/proc/meminfo"),
                           open_file("/proc/net/dev")};
  const int each_second[] = {open_file("/proc/loadavg"), open_file("/proc/vmstat")};
  std::vector<char> buffer(1 << 20);
  const auto read_all = [&](const auto& files) {
    for (const int file : files) {
      if (pread(file, buffer.data(), buffer.size(), 0) <= 0) _exit(1);
    }
  };
  for (std::int64_t tick = 0, due = os::monotonic_ns();; ++tick) {
    const timespec deadline = os::to_timespec(due += kSecond / 10);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, nullptr);
    read_all(each_tick);
    if (tick % 10 == 0) read_all(each_second);
  }
}
