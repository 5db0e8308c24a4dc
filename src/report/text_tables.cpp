#include "report/text_tables.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/longest_phases.hpp"
#include "analysis/units.hpp"

namespace jobmeter::report {
namespace {

constexpr std::size_t kMostPhaseRows = 20;

/// A header, and a row for each phase, under its role if there are several.
Rows tree_rows(const Summary& summary, const std::vector<std::size_t>& shown,
               const std::vector<PhaseColumn>& columns) {
  constexpr std::size_t kDeepestIndent = 8;
  const bool roles = summary.phases.front().role != summary.phases.back().role;
  Rows rows{{"Phase"}};
  for (const PhaseColumn& column : columns) rows[0].push_back(column.header);
  const std::string* role = nullptr;
  for (const std::size_t index : shown) {
    const Summary::Phase& phase = summary.phases[index];
    if (roles && (role == nullptr || *role != phase.role))
      rows.emplace_back(columns.size() + 1)[0] = phase.role + ":";
    role = &phase.role;
    const std::size_t depth = std::min(phase.path.size() - (roles ? 0 : 1), kDeepestIndent);
    rows.push_back({std::string(2 * depth, ' ') + phase.path.back()});
    for (const PhaseColumn& column : columns) rows.back().push_back(column.cell(phase));
  }
  return rows;
}

}  // namespace

std::string verdict_lines(const Remark& verdict, const Style& style) {
  std::string message = wrap("", shorten(printable(verdict.message), 4 * kColumns));
  message.pop_back();
  return style.bold(message) + "\n" +
         (verdict.action.empty() ? "" : wrap("", printable(verdict.action)));
}

std::string figure_lines(KeyFigures figures, const Style& style) {
  std::size_t width = 0;
  for (KeyFigure& figure : figures.list) {
    figure.label = shorten(printable(figure.label), 40);
    width = std::max(width, width_of(figure.label));
  }
  const std::string indent(width + 16, ' ');
  std::string text = figures.list.empty() ? "" : "\n";
  for (const auto& [label, value, remark, caveat] : figures.list) {
    const std::string head = "  " + pad(label, width + 3);
    const std::string line = wrap(fmt::format("{}{:10} ", head, value), printable(remark));
    text += fmt::format("{}{}{}", head, style.bold(value),
                        remark.empty() ? "\n" : line.substr(head.size() + value.size()));
    if (!caveat.empty()) text += wrap(indent, caveat);
  }
  if (figures.hidden > 0)
    text += wrap(indent,
                 fmt::format("and {} more counts and gauges, which --all shows", figures.hidden));
  return text;
}

std::string remark_lines(const std::vector<Remark>& all, std::string_view bullet,
                         std::size_t most) {
  std::string text;
  for (std::size_t i = 0; i < std::min(all.size(), most); ++i) {
    text += wrap(bullet, printable(all[i].message));
    if (!all[i].action.empty())
      text += wrap(std::string(bullet.size(), ' '), printable(all[i].action));
  }
  return text.empty() ? "" : "\n" + text;
}

std::string text_table(Rows rows, const Style& style) {
  if (rows.empty()) return "";
  for (std::vector<std::string>& row : rows) {
    for (std::string& cell : row)
      cell = shorten(printable(cell), &cell == row.data() ? kColumns : 24);
  }
  std::string text;
  for (const std::string& line : tabulate(rows, 2))
    text += (text.empty() ? style.faint(line) : line) + "\n";
  return "\n" + text;
}

std::string phase_tables(const Summary& summary, const TextOptions& options) {
  if (summary.phases.empty()) return "";
  const std::vector<std::size_t> shown =
      longest_phases(summary.phases, options.all ? summary.phases.size() : kMostPhaseRows);
  Rows rows = tree_rows(summary, shown, main_columns(summary));
  if (const Figure rest_j = summary.energy.unattributed_j; rest_j && has_phase_energy(summary)) {
    rows.emplace_back(rows[0].size())[0] = "(unattributed)";
    rows.back().back() = format_si(*rest_j, "J");
  }
  std::string text = text_table(rows, options.style);
  std::vector<std::string> notes = phase_notes(summary, shown);
  if (shown.size() < summary.phases.size()) notes[0] += ", which --all shows";
  for (const std::string& note : notes) text.append(options.style.faint("  " + note)).append("\n");
  const std::vector<PhaseColumn> spread = spread_columns(summary);
  if (!options.all || spread.empty()) return text;
  return text + text_table(tree_rows(summary, shown, spread), options.style);
}

}  // namespace jobmeter::report
