// Benchmarks' results, as the figures and tables that every kind of report lays out in its own way.
// They are plain text, and hold users' text.
#pragma once

#include "report/key_figures.hpp"
#include "report/tables.hpp"

namespace jobmeter::report {

/// A figure that an OSU test may give for each message size.
struct SizeColumn {
  std::string_view header;
  std::string_view unit;
  Figure Benchmark::Row::*figure;
};

/// All of HPL's results, or all runs of one OSU test.
struct BenchmarkGroup {
  std::string title;
  std::vector<const Benchmark*> runs;
  std::vector<SizeColumn> columns;  ///< those that a run has, the test's own figure first
  KeyFigures figures;               ///< of the only run, or of HPL's fastest
  Rows run_rows;                    ///< if there are several
  Rows size_rows;
};

/// In the order of their first runs. They point into the summary.
std::vector<BenchmarkGroup> benchmark_groups(const Summary& summary);

}  // namespace jobmeter::report
