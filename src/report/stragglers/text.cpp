// The comparison of ranks as a person reads it: the verdict, the culprits, the cost, what else
// holds, the ranks, and what is not known.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "analysis/units.hpp"
#include "report/stragglers/stragglers.hpp"
#include "report/stragglers/tables.hpp"
#include "report/text_tables.hpp"

namespace jobmeter::report {
namespace {

constexpr std::size_t kMostCulprits = 5;
constexpr std::size_t kMostRanks = 8;
constexpr std::size_t kMostScores = 5;

std::string rank_list(std::span<const std::int64_t> ranks) {
  constexpr std::size_t kMostNumbers = 16;
  const std::size_t shown = std::min(ranks.size(), kMostNumbers);
  return fmt::format("{}{}", fmt::join(ranks.first(shown), ", "),
                     shown < ranks.size() ? fmt::format(" and {} more", ranks.size() - shown) : "");
}

}  // namespace

std::string culprit_lines(const Stragglers& stragglers) {
  std::vector<Remark> described;
  std::vector<std::int64_t> others;
  for (const Stragglers::Culprit& culprit : stragglers.culprits) {
    if (described.size() < kMostCulprits)
      described.push_back(describe_culprit(culprit));
    else
      others.push_back(culprit.rank);
  }
  if (!others.empty()) described.push_back({"", fmt::format("Also: {}.", rank_list(others)), ""});
  return remark_lines(described, "  > ");
}

std::string render_text(const Stragglers& stragglers, const Style& style, ScoreChoice scores) {
  std::string text = verdict_lines(stragglers.verdict, style) + culprit_lines(stragglers) +
                     figure_lines(cost_figures(stragglers), style);
  std::vector<Remark> others = stragglers.findings;
  std::erase_if(others,
                [&](const Remark& found) { return found.message == stragglers.verdict.message; });
  text += remark_lines(others, "  * ");
  if (const std::string scope = describe_scope(stragglers); !scope.empty())
    text += "\n" + wrap("", printable(scope));
  text += text_table(rank_time_rows(stragglers, kMostRanks), style);
  text += text_table(lowest_score_rows(stragglers, scores, kMostScores), style);
  std::vector<Remark> gaps = stragglers.gaps;
  if (!stragglers.unknown_ranks.empty() && stragglers.step_count > 0) {
    gaps.push_back(
        {"", fmt::format("Ranks with too little data: {}.", rank_list(stragglers.unknown_ranks)),
         ""});
  }
  return text + remark_lines(gaps, "  ! ");
}

}  // namespace jobmeter::report
