// The sensors that read /proc and /sys, on a tree whose files change between readings.
#include <fmt/core.h>

#include <map>

#include "os/process.hpp"
#include "os/text.hpp"
#include "sensors/cgroup.hpp"
#include "sensors/job.hpp"
#include "sensors/machine.hpp"
#include "sensors/source.hpp"
#include "target.hpp"

namespace jobmeter::fuzz {
namespace fs = std::filesystem;
namespace {

/// Each # in a file stands for a counter.
struct Tree {
  std::string_view sensor;
  std::string directory;
  std::map<std::string, std::string> files;
};

const std::vector<Tree>& trees() {
  const std::string stat = "cpu  # 1 # # 4 0 2 0 0 0\ncpu0 # 1 # # 4 0 2 0 0 0\nctxt #\nintr # 0\n";
  static const std::vector<Tree> all = {
      {"cpu",
       "proc",
       {{"stat", stat},
        {"loadavg", "0.50 0.25 0.10 1/99 7"},
        {"cpuinfo", "processor : 0\nmodel name : A\ncpu MHz : 2100.5\n"}}},
      {"power-model", "proc", {{"stat", stat}}},
      {"memory",
       "proc",
       {{"meminfo", "MemTotal: 9000 kB\nMemFree: # kB\nMemAvailable: # kB\n"},
        {"vmstat", "pswpin #\npswpout #\n"}}},
      {"network", "proc", {{"net/dev", "face |bytes\n eth0: # # 0 0 0 0 0 0 # # 0 0 0 0 0 0\n"}}},
      {"disk", "proc", {{"diskstats", "8 0 sda # 0 # 5 # 0 # 5 0 # 9\n8 1 sda1 1 0 8 5 1\n"}}},
      {"pressure",
       "proc/pressure",
       {{"cpu", "some avg10=0.00 total=#"}, {"memory", "full total=#"}, {"io", "some total=#"}}},
      {"rapl",
       "sys/class/powercap/intel-rapl:0",
       {{"name", "package-0"}, {"energy_uj", "#"}, {"max_energy_range_uj", "1000000"}}},
      {"hwmon",
       "sys/class/hwmon",
       {{"hwmon0/name", "amd_energy"},
        {"hwmon0/energy1_label", "Esocket0"},
        {"hwmon0/energy1_input", "#"},
        {"hwmon1/name", "power_meter"},
        {"hwmon1/power1_oem_info", "Grace Power Socket 0"},
        {"hwmon1/power1_average", "#"}}},
      {"hwmon",
       "sys/class/drm/card0/device",
       {{"uevent", "DRIVER=xe\n"},
        {"power/runtime_status", "active"},
        {"hwmon/hwmon0/name", "xe"},
        {"hwmon/hwmon0/energy1_input", "#"}}},
      {"amdgpu",
       "sys/class",
       {{"drm/card0/device/uevent", "DRIVER=amdgpu\nPCI_SLOT_NAME=0000:0c:00.0\n"},
        {"drm/card0/device/hwmon/hwmon0/name", "amdgpu"},
        {"drm/card0/device/hwmon/hwmon0/power1_input", "#"},
        {"kfd/kfd/topology/nodes/1/gpu_id", "7"},
        {"kfd/kfd/topology/nodes/1/properties", "location_id 3072\ndomain 0\n"}}},
      {"cray",
       "sys/cray/pm_counters",
       {{"energy", "# J 1 us"}, {"power", "300 W"}, {"freshness", "#"}, {"startup", "1"}}},
      {"infiniband",
       "sys/class/infiniband/mlx5_0/ports/1",
       {{"state", "4: ACTIVE"}, {"counters/port_rcv_data", "#"}}},
      {"npu", "sys/bus/pci/drivers/intel_vpu/0b", {{"npu_busy_time_us", "#"}}}};
  return all;
}

/// A part is a file's name on a line, and then its content. An empty one takes a reading.
bool run_tree(std::string_view input) {
  const Inputs parts = split(input);
  const Tree& tree = trees()[parts[0].size() % trees().size()];
  const fs::path root = fresh_directory("machine");
  const sensors::Options options{root / "proc", root / "sys", "", {{"power-model", "10:60"}}};
  const auto types = sensors::sensor_types();
  const sensors::Choice choice{*std::ranges::find(types, tree.sensor, &sensors::SensorType::name)};
  sensors::Job job;
  std::optional<sensors::Source> source;
  std::int64_t time_ns = 0;
  for (std::string_view part : std::span(parts).subspan(1)) {
    if (!part.empty()) {
      const std::string name(take_line(part));
      if (tree.files.contains(name)) write_file(root / tree.directory / name, part);
      continue;
    }
    if (!source) source.emplace(choice, options, job);
    if (source->works()) source->read({time_ns += kSecond, true});
  }
  sensors::describe_machine(options);
  return source && source->status().status == "ok";
}

Inputs tree_seeds() {
  Inputs seeds;
  for (const Tree& tree : trees()) {
    Inputs parts = {std::string(seeds.size(), '+')};
    for (const char count : {'2', '5', '7'}) {
      for (auto [name, content] : tree.files) {
        std::ranges::replace(content, '#', count);
        parts.push_back(fmt::format("{}\n{}", name, content));
      }
      parts.emplace_back();
    }
    seeds.push_back(join(parts));
  }
  return seeds;
}

/// The parts are a process's stat and cgroup files, and then those of its groups.
bool run_process(std::string_view input) {
  constexpr const char* kFiles[] = {
      "job/cpu.max",          "job/cpu.stat",          "job/memory.max", "job/memory.events",
      "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us", "cpu/cpu.stat"};
  Inputs parts = split(input);
  parts.resize(2 + std::size(kFiles));
  const fs::path root = fresh_directory("cgroup");
  for (std::size_t part = 2; const char* name : kFiles) write_file(root / name, parts[part++]);
  const bool throttled = sensors::Cgroup(parts[1], root).read().throttled_ns.has_value();
  return os::parse_process_stat(parts[0]) && throttled;
}

Inputs process_seeds() {
  Inputs seeds;
  for (const char* membership : {"0::/job\n", "3:cpu,cpuacct:/\n2:memory:/\n"}) {
    seeds.push_back(join({"7 (a b) S 1 7 7 0 -1 64 10 20 1 2 30 40 50 60 20 0 2 0 900", membership,
                          "50000 100000", "nr_periods 9\nthrottled_usec 70\n", "4096",
                          "oom_kill 1\n", "50000", "100000", "throttled_time 70\n"}));
  }
  return seeds;
}

}  // namespace

std::vector<Target> kernel_targets() {
  return {{"proc-and-sys", run_tree, tree_seeds, mutate_number},
          {"process", run_process, process_seeds, mutate_number}};
}

}  // namespace jobmeter::fuzz
