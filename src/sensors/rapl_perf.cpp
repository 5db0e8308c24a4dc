#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <cstring>

#include "os/text.hpp"
#include "sensors/rapl_zones.hpp"

namespace jobmeter::sensors {
namespace {
namespace fs = std::filesystem;

struct PerfEvent {
  const char* file;
  const char* zone;
};

constexpr PerfEvent kEvents[] = {{"energy-pkg", "package"},
                                 {"energy-cores", "core"},
                                 {"energy-gpu", "uncore"},
                                 {"energy-ram", "dram"},
                                 {"energy-psys", "psys"}};

/// Reads a list such as "0,18" or "0-1".
std::vector<int> cpus_in(std::string_view list) {
  std::vector<int> cpus;
  while (!list.empty()) {
    std::string_view range = take_until(list, ',');
    const auto first = parse_number<std::int16_t>(take_until(range, '-'));
    if (!first) continue;
    const int last = parse_number<std::int16_t>(range).value_or(*first);
    for (int cpu = *first; cpu <= last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

/// The PMU names one CPU for each package, or for each die where dies have counters of their own.
std::vector<std::string> package_names(const Context& context, const std::vector<int>& cpus) {
  const auto topology = [&](int cpu, const char* file) {
    return first_number(
        os::read_text(context.sys(fmt::format("devices/system/cpu/cpu{}/topology", cpu)) / file));
  };
  std::vector<std::int64_t> packages;
  packages.reserve(cpus.size());
  for (const int cpu : cpus) {
    packages.push_back(topology(cpu, "physical_package_id").value_or(std::ssize(packages)));
  }
  std::vector<std::string> names;
  for (auto package = packages.begin(); package != packages.end(); ++package) {
    names.push_back(fmt::format("package-{}", *package));
    if (std::ranges::count(packages, *package) > 1) {
      names.back() += fmt::format("-die-{}", std::count(packages.begin(), package, *package));
    }
  }
  return names;
}

std::optional<std::uint64_t> event_code(const fs::path& file) {
  const std::string text = os::read_text(file).value_or("");
  if (!text.starts_with("event=")) return std::nullopt;
  return std::strtoull(text.c_str() + sizeof "event=" - 1, nullptr, 0);
}

/// The counter is the whole package's. The kernel folds its wraps into 64 bits.
os::Fd open_event(std::int64_t type, std::uint64_t code, int cpu) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = static_cast<std::uint32_t>(type);
  attributes.config = code;
  return os::Fd(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
}

Unavailable cannot_open(const PerfEvent& event) {
  const int cause = errno;
  return {cause == EACCES || cause == EPERM ? "denied" : "failed",
          fmt::format("cannot open the perf event power/{}: {}", event.file, std::strerror(cause)),
          "Until the next boot: sudo sysctl kernel.perf_event_paranoid=0"};
}

}  // namespace

std::vector<RaplZone> perf_zones(const Context& context) {
  const fs::path pmu = context.sys("bus/event_source/devices/power");
  const auto type = first_number(os::read_text(pmu / "type"));
  const std::vector<int> cpus = cpus_in(os::read_text(pmu / "cpumask").value_or(""));
  const std::vector<std::string> packages = package_names(context, cpus);
  std::vector<RaplZone> zones;
  for (std::size_t i = 0; type && i < cpus.size(); ++i) {
    for (const PerfEvent& event : kEvents) {
      const fs::path file = pmu / "events" / event.file;
      const auto code = event_code(file);
      const auto scale_j =
          parse_number<double>(os::read_text(file.string() + ".scale").value_or(""));
      const bool is_package = &event == &kEvents[0];
      const bool is_platform = std::string_view(event.zone) == "psys";
      if (!code || !scale_j || (is_platform && i > 0)) continue;
      auto fd = std::make_shared<os::Fd>(open_event(*type, *code, cpus[i]));
      if (!*fd && is_package) throw cannot_open(event);
      if (!*fd) continue;
      zones.push_back({.parent = is_package || is_platform ? "" : packages[i],
                       .name = is_package ? packages[i] : event.zone,
                       .read = [fd, scale_uj = *scale_j * 1e6]() -> std::optional<std::int64_t> {
                         std::uint64_t count = 0;
                         if (read(fd->get(), &count, sizeof count) != sizeof count)
                           return std::nullopt;
                         return std::llround(static_cast<double>(count) * scale_uj);
                       }});
    }
  }
  if (zones.empty()) throw Unavailable{"absent", "no perf PMU named power", ""};
  return zones;
}

}  // namespace jobmeter::sensors
