// The tables and sentences that the text and the page share. They are plain, and hold users' text.
#pragma once

#include <string>
#include <vector>

#include "experiment/results/results.hpp"
#include "report/tables.hpp"

namespace jobmeter::experiment::results {

/// Explains the signs that the tables have. Empty if they have none.
std::string legend(const Results& results);

/// How many runs there were, where, and how many failed.
std::string describe_runs(const Results& results);

std::string format_figure(const CaseResult& row, CaseFigure figure, double value);

/// If it is brief, it leaves out the power and the energy above idle.
report::Rows case_rows(const Results& results, const BenchmarkResult& benchmark, bool brief);

/// A goal and what meets it best. There are none for a benchmark of one case.
NamedValues describe_best(const Results& results, const BenchmarkResult& benchmark);

}  // namespace jobmeter::experiment::results
