// The job itself: its trees of processes, their memory, and their control groups.
#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <utility>

#include "os/children.hpp"
#include "os/text.hpp"
#include "sensors/cgroup.hpp"
#include "sensors/job.hpp"
#include "sensors/job_memory.hpp"
#include "sensors/sensor.hpp"

namespace jobmeter::sensors {
namespace {

// The counters come first, in the order of ProcessTree::Counter.
constexpr Metric kMetrics[] = {
    {"process.cpu_user_s", Metric::counter, "s", 1e-9, "CPU time in user code"},
    {"process.cpu_system_s", Metric::counter, "s", 1e-9, "CPU time in the kernel"},
    {"process.minor_faults", Metric::counter, "", 1, "page faults served from memory"},
    {"process.major_faults", Metric::counter, "", 1, "page faults that waited for a disk"},
    {"process.read_bytes", Metric::counter, "bytes", 1, "bytes from read calls, cached or not"},
    {"process.written_bytes", Metric::counter, "bytes", 1, "bytes given to write calls"},
    {"process.storage_read_bytes", Metric::counter, "bytes", 1, "bytes fetched from storage"},
    {"process.storage_written_bytes", Metric::counter, "bytes", 1, "bytes bound for storage"},
    {"process.run_queue_wait_s", Metric::counter, "s", 1e-9, "time that threads waited for a CPU"},
    {"process.processes", Metric::gauge, "", 1, "living processes"},
    {"process.threads", Metric::gauge, "", 1, "their threads"},
    {"process.resident_bytes", Metric::gauge, "bytes", 1,
     "the sum of their resident sizes, in which shared pages repeat"},
    {"process.blocked", Metric::gauge, "", 1, "processes whose main thread waits for I/O"},
    {"process.largest_peak_bytes", Metric::gauge, "bytes", 1,
     "the kernel's peak for the largest process (at the end)"},
    {"process.allowed_cpus", Metric::gauge, "", 1,
     "the most CPUs that any process may use (each second)"},
    {"cgroup.cpu_limit", Metric::gauge, "", 1e-3, "the CPU quota, in CPUs (each second)"},
    {"cgroup.periods", Metric::counter, "", 1, "periods of that quota (each second)"},
    {"cgroup.throttled_periods", Metric::counter, "", 1,
     "periods in which it ran out (each second)"},
    {"cgroup.throttled_s", Metric::counter, "s", 1e-9,
     "time held back by it, summed over CPUs (each second)"},
    {"cgroup.memory_limit_bytes", Metric::gauge, "bytes", 1, "the memory limit (each second)"},
    {"cgroup.memory_bytes", Metric::gauge, "bytes", 1,
     "what counts against it, page cache included (each second)"},
    {"cgroup.oom_kills", Metric::counter, "", 1,
     "processes killed for lack of memory (each second)"},
    {"process.stopped", Metric::gauge, "", 1,
     "1 while a signal has stopped this one process; absent if none ever did"},
    {"process.memory_bytes", Metric::gauge, "bytes", 1,
     "the whole job's memory on this host, shared pages counted once"},
};
constexpr auto kPerTree = std::span(kMetrics).first(std::size(kMetrics) - 2);
constexpr const Metric& kStopped = kMetrics[kPerTree.size()];

/// Ctrl-Z stops every process of a job, and each would keep a series for good.
constexpr std::size_t kMostStopped = 256;

/// Reading a process takes about 40 us. A job with more is read proportionally less often, and all
/// at once, since a parent's counters take in those of a child that it reaps.
constexpr std::size_t kProcessesPerTick = 24;

enum Index : std::size_t {
  processes = ProcessTree::kCounters,
  threads,
  resident,
  blocked,
  largest_peak,
  allowed_cpus,
  cpu_limit,
  periods,
  throttled_periods,
  throttled,
  memory_limit,
  memory_charged,
  oom_kills
};

class Process final : public Sensor {
 public:
  explicit Process(const Context& context)
      : table_(context.table),
        job_(context.job),
        cgroup_root_(context.sys("fs/cgroup")),
        memory_series_(table_.declare(std::span(kMetrics).back().series())) {
    const std::filesystem::path children = fmt::format("/proc/{0}/task/{0}/children", getpid());
    if (!os::can_list_children()) {
      throw unreadable(children, "It needs /proc, and a kernel with CONFIG_PROC_CHILDREN.");
    }
  }

  bool read(Tick tick) override {
    thorough_pending_ |= tick.thorough;
    const bool reads_all = is_due() || tick.last;
    const bool thorough = reads_all && std::exchange(thorough_pending_, false);
    const bool forked = !reads_all || has_forked() || thorough;

    JobMemory::Members everyone;
    for (auto& [id, tree] : job_.trees()) {
      auto watch = watches_.find(id);
      // A new tree has just been read, and this first row is what its counters start from.
      const bool is_new = watch == watches_.end();
      if (!reads_all && !is_new && !tree.ending) continue;
      if (is_new) watch = watches_.emplace(id, start_watch(tree.processes.root().pid)).first;
      if (!is_new) tree.processes.update(forked);
      const JobMemory::Members members = tree.processes.job_members();
      set_tree(watch->second.series, tree.processes, members);
      if (thorough || !watch->second.has_seen_job || tree.ending)
        set_limits(watch->second, tree, members);
      if (tree.ending) watches_.erase(watch);
      everyone.insert(everyone.end(), members.begin(), members.end());
    }
    job_.memory_bytes.reset();
    if (!reads_all) return true;
    // A tree that is taken over by another is in both for one reading.
    std::ranges::stable_sort(everyone, {}, &ProcessTree::Member::pid);
    const auto same = [](const auto* a, const auto* b) { return a->pid == b->pid; };
    everyone.erase(std::unique(everyone.begin(), everyone.end(), same), everyone.end());
    note_stopped(everyone);
    if (!everyone.empty()) job_.memory_bytes = memory_.update(everyone, tick.time_ns);
    if (job_.memory_bytes == 0) job_.memory_bytes.reset();  // all that is left has died
    table_.set(memory_series_, job_.memory_bytes);
    return true;
  }

  std::string detail() const override { return "the job's processes and their cgroup"; }

 private:
  struct Watch {
    std::size_t series;
    Cgroup cgroup;
    bool has_seen_job = false;
  };

  bool is_due() {
    std::size_t count = 0;
    for (const auto& [id, tree] : job_.trees()) count += tree.processes.size();
    if (++ticks_waited_ * kProcessesPerTick < count) return false;
    ticks_waited_ = 0;
    return true;
  }

  /// Whether any process may have been made since the last call.
  bool has_forked() {
    // The last field is the newest process id on the machine. macOS has no such file.
    const std::string_view load = trim(load_.read().value_or(""));
    const auto newest = parse_number(load.substr(load.rfind(' ') + 1));
    return std::exchange(newest_pid_, newest) != newest || !newest;
  }

  Watch start_watch(int pid) {
    return {
        declare_all(table_, kPerTree, {{"pid", std::to_string(pid)}}),
        Cgroup(os::read_text(os::process_directory(pid) / "cgroup").value_or(""), cgroup_root_)};
  }

  void set_tree(std::size_t series, const ProcessTree& tree, const JobMemory::Members& members) {
    for (std::size_t c = 0; c < ProcessTree::kCounters; ++c) {
      if (tree.knows(c)) table_.set(series + c, tree.totals()[c]);
    }
    table_.set(series + largest_peak, tree.largest_peak_bytes());
    if (members.empty()) return;
    std::int64_t thread_count = 0;
    std::int64_t resident_bytes = 0;
    std::int64_t blocked_count = 0;
    for (const ProcessTree::Member* member : members) {
      thread_count += member->stat.threads;
      resident_bytes += member->memory.resident;
      blocked_count += member->stat.state == 'D' ? 1 : 0;
    }
    table_.set(series + processes, std::ssize(members));
    table_.set(series + threads, thread_count);
    table_.set(series + resident, resident_bytes);
    if (os::kHasFullAccounts) table_.set(series + blocked, blocked_count);
  }

  void note_stopped(const JobMemory::Members& members) {
    for (const ProcessTree::Member* member : members) {
      const bool is_stopped = member->stat.state == 'T' || member->stat.state == 't';
      auto known = stopped_series_.find(member->pid);
      if (known == stopped_series_.end()) {
        if (!is_stopped || stopped_series_.size() == kMostStopped) continue;
        const Labels labels = {{"pid", std::to_string(member->pid)}};
        known = stopped_series_.emplace(member->pid, table_.declare(kStopped.series(labels))).first;
      }
      table_.set(known->second, is_stopped ? 1 : 0);
    }
  }

  void set_limits(Watch& watch, const Job::Tree& tree, const JobMemory::Members& members) {
    std::optional<int> most;
    for (const ProcessTree::Member* member : members)
      most = std::max(most, os::allowed_cpus(member->pid));
    watch.has_seen_job |= most.has_value();
    // A command too brief to be seen had its wrapper's CPUs.
    if (tree.ending && !watch.has_seen_job) most = os::allowed_cpus(tree.processes.root().pid);
    table_.set(watch.series + allowed_cpus, most);
    if (const auto limit = watch.cgroup.cpu_limit())
      table_.set(watch.series + cpu_limit, std::llround(*limit * 1e3));
    table_.set(watch.series + memory_limit, watch.cgroup.memory_limit_bytes());
    const Cgroup::Reading reading = watch.cgroup.read();
    table_.set(watch.series + periods, reading.periods);
    table_.set(watch.series + throttled_periods, reading.throttled_periods);
    table_.set(watch.series + throttled, reading.throttled_ns);
    table_.set(watch.series + memory_charged, reading.memory_bytes);
    table_.set(watch.series + oom_kills, reading.oom_kills);
  }

  Table& table_;
  Job& job_;
  std::filesystem::path cgroup_root_;
  std::size_t memory_series_;
  os::PolledFile load_{"/proc/loadavg"};
  std::optional<std::int64_t> newest_pid_;
  std::size_t ticks_waited_ = 0;
  bool thorough_pending_ = false;
  std::map<std::int64_t, Watch> watches_;
  std::map<int, std::size_t> stopped_series_;  ///< by pid
  JobMemory memory_;
};

}  // namespace

extern const SensorType kProcess{
    "process",
    kMetrics,
    open_as<Process>,
    {"process.allowed_cpus", "cgroup.cpu_limit", "cgroup.memory_limit_bytes"}};

}  // namespace jobmeter::sensors
