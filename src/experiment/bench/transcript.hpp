// What the ranks of one run printed, as it comes out of the launcher.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "formats/import/benchmark_log.hpp"

namespace jobmeter::experiment::bench {

class Transcript {
 public:
  /// Call it as soon as the bytes have come.
  void add(std::string_view bytes);

  /// Each with the offsets of the hosts' clocks.
  std::vector<BenchmarkResult> results() const;

  std::string text;              ///< as the benchmark printed it
  bool has_hosts_apart = false;  ///< that did not see the recording's directory

 private:
  void add_line(std::string_view line, std::int64_t now_ns);

  importing::BenchmarkLog log_;
  std::string pending_;
  // How far a clock is ahead of ours, less the shortest delay of a line from there.
  std::map<std::string, std::int64_t> hosts_ahead_ns_;
  std::optional<std::int64_t> lines_ahead_ns_;
};

}  // namespace jobmeter::experiment::bench
