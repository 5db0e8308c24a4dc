// One process and its descendants.
//
// The kernel adds a dead process's usage to the parent that waits for it. So the sum over the
// living members, each with what it has reaped, includes children too short-lived for any sample to
// see.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "os/libc/usage.hpp"
#include "os/process_meter.hpp"

namespace jobmeter::sensors {

/// A process's memory, as JobMemory keeps track of it.
struct Footprint {
  std::int64_t resident = 0;
  std::int64_t anonymous = 0;
  /// Its share of the job's memory is its anonymous memory plus this.
  std::optional<std::int64_t> correction;
};

class ProcessTree {
 public:
  enum Counter : std::size_t {
    user_ns,
    system_ns,
    minor_faults,
    major_faults,
    read_bytes,
    written_bytes,
    storage_read_bytes,
    storage_written_bytes,
    waiting_ns,
    kCounters
  };
  using Counters = std::array<std::int64_t, kCounters>;

  struct Member {
    explicit Member(int id) : pid(id), meter(id) {}

    /// Its sizes now, with the correction that it has.
    Footprint read_memory();

    struct Thread {
      os::ThreadTimes times;
      std::int64_t waiting_ns = 0;
    };

    int pid;
    os::ProcessMeter meter;
    os::ProcessStat stat;
    Counters counters{};  ///< with what it has reaped; waiting_ns is unused
    Footprint memory;
    std::map<int, Thread> threads;
    bool seen = false;
    bool gone = false;
  };

  struct Root {
    int pid = 0;
    /// A wrapper is no part of the job, and its totals run from its command's start, even if that
    /// was before this recorder's. Any other root counts from now.
    bool is_wrapper = false;
    bool command_runs = false;  ///< if not, the wrapper's present children are none of the job's
    int own_child = 0;          ///< left out of the tree, as is this process
    os::Usage usage;            ///< the exact account of the root and what it has reaped
  };

  explicit ProcessTree(const Root& root);

  /// `look_for_children` may be false if no process has been created since the last call.
  void update(bool look_for_children);

  /// Takes the root's last, exact account, which the next update uses in place of /proc's.
  void settle(const os::Usage& usage) { final_usage_ = usage; }

  const Root& root() const { return root_; }
  std::size_t size() const { return members_.size(); }
  const Counters& totals() const { return totals_; }
  bool knows(std::size_t counter) const;

  /// The kernel's peak for the largest process, once the tree is settled.
  std::optional<std::int64_t> largest_peak_bytes() const;

  /// Parents come before their children. A wrapper is not among them.
  std::vector<Member*> job_members();

 private:
  void add(int pid);
  void read(Member& member);
  void read_threads(Member& member, bool list_again);
  void adopt_children(std::size_t index);
  void remove_gone();
  Counters sum(const std::optional<os::Usage>& exact) const;

  Root root_;
  std::vector<Member> members_;
  std::unordered_map<int, std::size_t> index_of_;  ///< by pid
  std::vector<int> outsiders_;
  Counters baseline_{};
  Counters inherited_{};  ///< what a shell had reaped before it turned into the wrapper
  Counters unreaped_{};   ///< of former members whose usage went to no member
  Counters totals_{};
  std::optional<os::Usage> final_usage_;
  std::int64_t updates_ = 0;
  bool children_pending_ = true;
  bool has_io_ = false;
  bool has_waiting_ = false;
};

}  // namespace jobmeter::sensors
