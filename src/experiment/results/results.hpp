// What the runs of an experiment add up to. Every output renders this, and computes nothing.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "experiment/results/estimate.hpp"
#include "experiment/results/run.hpp"

namespace jobmeter::experiment::results {

/// Over the measured runs of a case that succeeded.
struct CaseResult {
  Case what;
  std::int64_t succeeded = 0, failed = 0;
  std::optional<Estimate> time_s, energy_j, mean_w, energy_above_idle_j, energy_delay_j_s, result;
  /// Whether no other case of its benchmark is as good in both time and energy, and better in one.
  /// Empty unless all that succeeded have an energy.
  std::optional<bool> on_pareto_front;
};

using CaseFigure = std::optional<Estimate> CaseResult::*;

struct NamedFigure {
  const char* name;
  CaseFigure figure;
};

inline constexpr NamedFigure kFigures[] = {
    {"time_s", &CaseResult::time_s},
    {"energy_j", &CaseResult::energy_j},
    {"mean_w", &CaseResult::mean_w},
    {"energy_above_idle_j", &CaseResult::energy_above_idle_j},
    {"energy_delay_j_s", &CaseResult::energy_delay_j_s},
    {"result", &CaseResult::result}};

struct Best {
  std::string goal;                       ///< time, energy, energy_delay or result
  std::optional<std::size_t> case_index;  ///< empty unless all that succeeded have the figure
  /// Whether its confidence interval is apart from all others; empty if one of them has none.
  std::optional<bool> clear;
};

/// Cases are only set against others of their benchmark.
struct BenchmarkResult {
  std::string name;
  std::vector<std::size_t> cases;
  std::vector<Best> best;
};

struct Results {
  Experiment experiment;
  std::vector<CaseResult> cases;
  std::vector<BenchmarkResult> benchmarks;
  std::int64_t failed_runs = 0;
  Figure idle_w;
  bool energy_estimated = false;
  std::vector<std::string> notes;
};

Results analyse(Experiment experiment);

}  // namespace jobmeter::experiment::results
