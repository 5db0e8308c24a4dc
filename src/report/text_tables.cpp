#include "report/text_tables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "analysis/units.hpp"

namespace jobmeter::report {
namespace {

using Phase = Summary::Phase;
using Rows = std::vector<std::vector<std::string>>;

constexpr std::size_t kMostPhaseRows = 20;

std::string duration(Figure seconds) { return seconds ? format_duration(*seconds) : "-"; }

std::string render(const Rows& rows, const Style& style) {
  std::string text;
  for (const std::string& line : tabulate(rows, 2))
    text += (text.empty() ? style.faint(line) : line) + "\n";
  return "\n" + text;
}

/// The longest phases, each with the phases above it, in the order of the tree.
std::vector<const Phase*> choose_phases(const std::vector<Phase>& phases, std::size_t most) {
  std::vector<double> weight(phases.size());
  std::vector<double>
      below;  // by depth: the heaviest among the later rows that are not yet claimed
  for (std::size_t i = phases.size(); i-- > 0;) {
    const std::size_t depth = phases[i].path.size();
    below.resize(std::max(below.size(), depth + 2));
    weight[i] =
        std::max(phases[i].total_s + phases[i].unfinished_s, std::exchange(below[depth + 1], 0));
    below[depth] = std::max(below[depth], weight[i]);
  }
  std::vector<std::size_t> order(phases.size());
  for (std::size_t i = 0; i < order.size(); ++i) order[i] = i;
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return weight[i]; });
  order.resize(std::min(order.size(), most));
  std::ranges::sort(order);
  std::vector<const Phase*> chosen(order.size());
  std::ranges::transform(order, chosen.begin(), [&](std::size_t i) { return &phases[i]; });
  return chosen;
}

/// A header, and a row for each phase, under its role if there are several.
template <typename Cells>
Rows tree_rows(const std::vector<const Phase*>& phases, std::vector<std::string> header,
               Cells cells_of) {
  constexpr std::size_t kDeepestIndent = 8;
  const bool roles = phases.front()->role != phases.back()->role;
  Rows rows{std::move(header)};
  const std::string* role = nullptr;
  for (const Phase* phase : phases) {
    if (roles && (role == nullptr || *role != phase->role))
      rows.emplace_back(rows[0].size())[0] = printable(phase->role) + ":";
    role = &phase->role;
    std::vector<std::string>& row = rows.emplace_back(cells_of(*phase));
    const std::size_t depth = std::min(phase->path.size() - (roles ? 0 : 1), kDeepestIndent);
    row.insert(row.begin(), std::string(2 * depth, ' ') + printable(phase->path.back()));
    row.resize(rows[0].size());
  }
  return rows;
}

std::vector<std::string> main_cells(const Phase& phase) {
  const bool finished = phase.count > 0;
  const std::string count = phase.count < 10'000'000
                                ? format_count(phase.count)
                                : format_si(static_cast<double>(phase.count), "");
  return {
      phase.unfinished > 0 ? fmt::format("{}+{}", count, phase.unfinished) : count,
      finished ? format_duration(phase.total_s) : "-",
      finished ? format_duration(phase.self_s) : "-",
      phase.share ? format_percent(*phase.share) : "-",
      duration(phase.mean_s),
      duration(phase.p95_s),
      duration(phase.cpu_s),
      phase.energy_j ? (phase.below_resolution ? "~" : "") + format_si(*phase.energy_j, "J") : "-"};
}

std::vector<std::string> spread_cells(const Phase& phase) {
  return {duration(phase.stddev_s),
          duration(phase.min_s),
          duration(phase.p50_s),
          duration(phase.p99_s),
          duration(phase.max_s),
          phase.peak_memory_bytes ? format_bytes(*phase.peak_memory_bytes) : "-",
          phase.self_energy_j ? format_si(*phase.self_energy_j, "J") : "-"};
}

std::string signal_name(std::int64_t signal) {
  constexpr std::pair<int, const char*> kNames[] = {
      {SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},   {SIGQUIT, "SIGQUIT"}, {SIGILL, "SIGILL"},
      {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGKILL, "SIGKILL"},
      {SIGSEGV, "SIGSEGV"}, {SIGPIPE, "SIGPIPE"}, {SIGTERM, "SIGTERM"}, {SIGXCPU, "SIGXCPU"}};
  for (const auto& [number, name] : kNames) {
    if (number == signal) return name;
  }
  return fmt::format("signal {}", signal);
}

}  // namespace

std::string phase_tables(const Summary& summary, const TextOptions& options) {
  if (summary.phases.empty()) return "";
  const std::vector<const Phase*> phases =
      choose_phases(summary.phases, options.all ? summary.phases.size() : kMostPhaseRows);
  const Summary::Energy& energy = summary.energy;
  std::vector<std::string> header = {"Phase", "Count", "Total", "Self",
                                     "Share", "Mean",  "P95",   "CPU"};
  if (energy.total_j) header.emplace_back(energy.estimated ? "Estimated" : "Energy");
  Rows rows = tree_rows(phases, header, main_cells);
  if (energy.unattributed_j) {
    rows.emplace_back(header.size())[0] = "(unattributed)";
    rows.back().back() = format_si(*energy.unattributed_j, "J");
  }
  std::string text = render(rows, options.style);
  const auto note = [&](std::string_view line) {
    text += options.style.faint(fmt::format("  {}", line)) + "\n";
  };
  if (const auto hidden = std::ssize(summary.phases) - std::ssize(phases); hidden > 0)
    note(fmt::format("and {}", counted(hidden, "shorter phase")));
  if (std::ranges::any_of(phases, [](const Phase* phase) { return phase->unfinished > 0; })) {
    note(fmt::format("+N: spans that {}; only Share, CPU and energy include them",
                     summary.run.running ? "are still open" : "never ended"));
  }
  if (std::ranges::any_of(phases, &Phase::below_resolution))
    note("~: rough, since the energy readings are too far apart; a shorter --interval helps");
  if (!options.all) return text;
  header = {"Phase", "Deviation", "Min", "P50", "P99", "Max", "Peak memory"};
  if (energy.total_j) header.emplace_back(energy.estimated ? "Self, estimated" : "Self energy");
  return text + render(tree_rows(phases, header, spread_cells), options.style);
}

std::string rank_table(const Summary& summary, const TextOptions& options) {
  if (!options.all || summary.ranks.size() < 2) return "";
  Rows rows = {{"Rank", "Host", "Time", "End", "Open phase"}};
  for (const Summary::Rank& rank : summary.ranks) {
    std::string name = printable(rank.role) + (rank.rank ? fmt::format(" {}", *rank.rank) : "");
    if (rank.attempt > 0) name += fmt::format(", attempt {}", rank.attempt);
    const std::string end = rank.signal      ? signal_name(*rank.signal)
                            : rank.exit_code ? fmt::format("exit {}", *rank.exit_code)
                                             : "-";
    rows.push_back(
        {name, shorten(printable(rank.host), 20), format_duration(rank.wall_s), end,
         rank.open_phase.empty() ? "-" : shorten(printable(format_path(rank.open_phase)), 32)});
  }
  return render(rows, options.style);
}

std::string describe_ending(Count exit_code, Count signal) {
  if (signal) return "was killed by " + signal_name(*signal);
  if (!exit_code) return "";
  return *exit_code == 0 ? "succeeded" : fmt::format("failed with exit code {}", *exit_code);
}

}  // namespace jobmeter::report
