// What comparing the ranks gives, as the sentences, figures and tables that every kind of report
// lays out in its own way. They are plain text, and hold users' text.
#pragma once

#include "report/key_figures.hpp"
#include "report/stragglers/stragglers.hpp"
#include "report/tables.hpp"

namespace jobmeter::report {

/// Which ranks and steps were compared; "" if none were.
std::string describe_scope(const Stragglers& stragglers);

/// Its message says who, where, by how much and when; its action holds the cause and the evidence.
Remark describe_culprit(const Stragglers::Culprit& culprit);

/// What the imbalance costs. There are none for a job with no problem.
KeyFigures cost_figures(const Stragglers& stragglers);

/// Past `most` ranks, the culprits and those with the most own time, and then the median and the
/// least.
Rows rank_time_rows(const Stragglers& stragglers, std::size_t most);

Rows lowest_score_rows(const Stragglers& stragglers, ScoreChoice scores, std::size_t most);

}  // namespace jobmeter::report
