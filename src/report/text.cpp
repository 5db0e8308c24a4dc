// The summary as a person reads it: what ran, the verdict, the totals, the phases, what to do, what
// is missing, and the next command.
#include "report/text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "report/key_figures.hpp"
#include "report/phrases.hpp"
#include "report/text_tables.hpp"

namespace jobmeter::report {
namespace {

constexpr std::size_t kMostFindings = 3;
constexpr std::size_t kMostValues = 8;

std::string totals(KeyFigures figures, const Style& style) {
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

std::string remarks(const std::vector<Remark>& all, std::size_t most, std::string_view bullet) {
  std::string text;
  for (std::size_t i = 0; i < std::min(all.size(), most); ++i) {
    text += wrap(bullet, printable(all[i].message));
    if (!all[i].action.empty())
      text += wrap(std::string(bullet.size(), ' '), printable(all[i].action));
  }
  return text.empty() ? "" : "\n" + text;
}

std::string machines(const Summary& summary) {
  std::string text;
  for (const auto& [name, machine] : summary.machines) {
    if (const std::string facts = describe_machine(machine); !facts.empty())
      text += wrap("  ", printable(fmt::format("{}: {}", name, facts)));
  }
  return text.empty() ? "" : "\n" + text;
}

std::string closing(const Summary& summary, const TextOptions& options) {
  std::string text = "\n";
  if (const std::string cost = describe_overhead(summary.overhead); !cost.empty())
    text += options.style.faint(cost) + "\n";
  if (options.recording.empty()) return text;
  // A command is never wrapped, so that it can be copied.
  return text + fmt::format("More: jobmeter report {} -o report.html\n", options.recording);
}

}  // namespace

std::string render_text(const Summary& summary, const TextOptions& options) {
  const std::string title = title_of(summary);
  std::string text = title.empty() ? "" : shorten(title, kColumns) + "\n";
  text += wrap("", printable(describe_run(summary)));

  std::string verdict = wrap("", shorten(printable(summary.verdict.message), 4 * kColumns));
  verdict.pop_back();
  text += "\n" + options.style.bold(verdict) + "\n";
  if (!summary.verdict.action.empty()) text += wrap("", summary.verdict.action);

  const std::size_t unlimited = std::string::npos;
  text += totals(key_figures(summary, options.all ? unlimited : kMostValues), options.style);
  text += text_table(role_rows(summary), options.style) + phase_tables(summary, options);
  text += text_table(request_rows(summary), options.style);
  if (options.all) {
    text += text_table(rank_rows(summary), options.style);
    text += text_table(domain_rows(summary), options.style);
  }
  text += remarks(summary.findings, options.all ? unlimited : kMostFindings, "  * ");
  text += remarks(summary.gaps, unlimited, "  ! ");
  if (options.all) text += machines(summary);
  return text + closing(summary, options);
}

}  // namespace jobmeter::report
