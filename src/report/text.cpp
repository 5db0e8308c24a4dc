// The summary as a person reads it: what ran, the verdict, the totals, the phases, what to do, what
// is missing, and the next command.
#include "report/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/units.hpp"
#include "report/text_tables.hpp"

namespace jobmeter::report {
namespace {

constexpr std::size_t kMostFindings = 3;
constexpr std::size_t kMostValues = 8;

/// The rank whose open phase matters most: one that died, if that is known.
const Summary::Rank* rank_in_a_phase(const Summary& summary) {
  const Summary::Rank* chosen = nullptr;
  for (const Summary::Rank& rank : summary.ranks) {
    if (rank.open_phase.empty()) continue;
    if (rank.signal == summary.run.signal && rank.exit_code == summary.run.exit_code) return &rank;
    if (chosen == nullptr) chosen = &rank;
  }
  return chosen;
}

std::string describe_run(const Summary& summary) {
  const Summary::Run& run = summary.run;
  if (!run.wall_s) return "Nothing was recorded.";
  std::string where = run.hosts.size() == 1 ? run.hosts[0] : counted(std::ssize(run.hosts), "host");
  if (run.rank_count > 1) where += fmt::format(" as {} ranks", run.rank_count);
  const std::string time = format_duration(*run.wall_s);
  std::string ending = run.timed_out ? "timed out" : describe_ending(run.exit_code, run.signal);
  std::string sentence = fmt::format("Ran {} on {} and {}", time, where, ending);
  if (run.running)
    sentence = fmt::format("Still running on {} after {}", where, time);
  else if (ending.empty())
    sentence = fmt::format("Recorded for {} on {}", time, where);
  if (run.running && !ending.empty() && run.exit_code != 0)
    sentence += ", so this is partial; a rank " + ending;
  const Summary::Rank* rank = rank_in_a_phase(summary);
  if (rank == nullptr || run.exit_code == 0) return sentence + ".";
  if (summary.ranks.size() > 1 && rank->rank)
    sentence +=
        fmt::format("; rank {} {}", *rank->rank, run.running && ending.empty() ? "is" : "was");
  else if (ending.empty())
    sentence += run.running ? ", now" : ", last seen";
  sentence += " in phase " + format_path(rank->open_phase);
  return sentence + (rank->last_step ? fmt::format(" (step {}).", *rank->last_step) : ".");
}

/// Lines of a label, a figure and a remark.
class Totals {
 public:
  void add(std::string_view label, std::string figure, std::string_view remark) {
    rows_.push_back({shorten(printable(label), 40), std::move(figure), printable(remark)});
  }

  std::string text(const Style& style) const {
    std::size_t width = 0;
    for (const Row& row : rows_) width = std::max(width, width_of(row.label));
    std::string text = rows_.empty() ? "" : "\n";
    for (const auto& [label, figure, remark] : rows_) {
      const std::string head = "  " + pad(label, width + 3);
      const std::string line = wrap(fmt::format("{}{:10} ", head, figure), remark);
      text += fmt::format("{}{}{}", head, style.bold(figure),
                          remark.empty() ? "\n" : line.substr(head.size() + figure.size()));
    }
    return text;
  }

 private:
  struct Row {
    std::string label, figure, remark;
  };

  std::vector<Row> rows_;
};

void add_resources(const Summary& summary, Totals& totals) {
  const Summary::Process& process = summary.process;
  if (process.cpu_user_s && process.cpu_system_s) {
    totals.add("CPU time", format_duration(*process.cpu_user_s + *process.cpu_system_s),
               fmt::format("{} user, {} system", format_duration(*process.cpu_user_s),
                           format_duration(*process.cpu_system_s)));
  }
  if (const Count peak = process.peak_memory_bytes) {
    const std::int64_t limit = process.available_memory_bytes.value_or(0);
    totals.add(
        "Peak memory", format_bytes(*peak),
        limit > 0
            ? fmt::format("{} of {}",
                          format_percent(static_cast<double>(*peak) / static_cast<double>(limit)),
                          format_bytes(limit))
            : "");
  }
  constexpr std::int64_t kWorthALine = 1 << 20;
  const std::int64_t read = process.storage_read_bytes.value_or(0);
  const std::int64_t written = process.storage_written_bytes.value_or(0);
  if (read + written >= kWorthALine) {
    totals.add("Storage", format_bytes(read + written),
               fmt::format("{} read, {} written", format_bytes(read), format_bytes(written)));
  }
  const std::int64_t received = summary.network.received_bytes.value_or(0);
  const std::int64_t sent = summary.network.sent_bytes.value_or(0);
  const std::int64_t loopback = summary.network.loopback_bytes.value_or(0);
  if (received + sent + loopback >= kWorthALine) {
    totals.add("Network", format_bytes(received + sent + loopback),
               fmt::format("{} in, {} out, {} over loopback; for the whole host",
                           format_bytes(received), format_bytes(sent), format_bytes(loopback)));
  }
}

void add_energy(const Summary::Energy& energy, Totals& totals) {
  std::map<std::string, double> parts;
  double platform_j = 0;
  for (const Summary::Domain& domain : energy.domains) {
    if (domain.kind == "platform") platform_j += domain.energy_j.value_or(0);
    if (!domain.in_total) continue;
    std::string kind = domain.kind;
    std::ranges::transform(kind, kind.begin(), [](unsigned char c) { return std::toupper(c); });
    parts[domain.origin == "estimated" ? "estimated from CPU load" : kind] +=
        domain.energy_j.value_or(0);
  }
  if (energy.total_j) {
    std::string remark = format_si(energy.mean_w.value_or(0), "W") + " on average";
    for (const auto& [name, joules] : parts)
      remark += parts.size() > 1 ? fmt::format(", {} {}", name, format_si(joules, "J"))
                                 : ", " + (energy.estimated ? name : name + " only");
    totals.add("Energy", format_si(*energy.total_j, "J"), remark);
    std::string scope = "includes whatever else ran on the host";
    if (energy.job_cpu_share)
      scope +=
          fmt::format("; the job was {} of the busy CPU", format_percent(*energy.job_cpu_share));
    totals.add("", "", scope);
  }
  if (platform_j > 0)
    totals.add("Platform", format_si(platform_j, "J"),
               "psys, which overlaps the rest and is not in the total");
  const char* basis = energy.estimated ? "from the estimated energy" : "";
  if (energy.carbon_kg)
    totals.add("Carbon",
               *energy.carbon_kg < 1000 ? format_si(*energy.carbon_kg * 1000, "g")
                                        : format_si(*energy.carbon_kg / 1000, "t"),
               fmt::format("CO2e {}", basis));
  if (energy.cost)
    totals.add(
        "Cost", format_number(*energy.cost),
        fmt::format("in the currency of your price{}{}", energy.estimated ? ", " : "", basis));
}

void add_values(const Summary& summary, std::size_t most, Totals& totals) {
  std::size_t shown = 0;
  for (const Summary::Work& work : summary.work) {
    if (shown++ >= most) continue;
    std::string remark = work.per_s ? format_si(*work.per_s, "") + " a second" : "";
    if (work.energy_per_unit_j)
      remark += fmt::format(", {} each{}", format_si(*work.energy_per_unit_j, "J"),
                            summary.energy.estimated ? " (estimated)" : "");
    const bool whole = work.total == std::floor(work.total) && work.total >= 0 && work.total < 1e7;
    totals.add(work.name,
               whole ? format_count(std::llround(work.total)) : format_si(work.total, ""), remark);
  }
  for (const Summary::Metric& gauge : summary.metrics) {
    if (!gauge.from_job || shown++ >= most) continue;
    const auto rank = gauge.labels.find("rank");
    totals.add(
        gauge.name, format_number(gauge.last.value_or(0)),
        fmt::format("at last{}; from {} to {}, {} on average",
                    summary.run.rank_count > 1 && rank != gauge.labels.end()
                        ? " on rank " + rank->second
                        : "",
                    format_number(gauge.min.value_or(0)), format_number(gauge.max.value_or(0)),
                    format_number(gauge.mean.value_or(0))));
  }
  if (shown > most)
    totals.add("", "",
               fmt::format("and {} more counts and gauges, which --all shows", shown - most));
}

std::string remarks(const std::vector<Summary::Remark>& all, std::size_t most,
                    std::string_view bullet) {
  std::string text;
  for (std::size_t i = 0; i < std::min(all.size(), most); ++i) {
    text += wrap(bullet, printable(all[i].message));
    if (!all[i].action.empty()) text += wrap(std::string(bullet.size(), ' '), all[i].action);
  }
  return text.empty() ? "" : "\n" + text;
}

std::string machines(const Summary& summary) {
  std::string text;
  for (const auto& [name, machine] : summary.machines) {
    std::vector<std::string> facts = {
        machine.cpu_model, machine.cpu_count ? counted(*machine.cpu_count, "CPU") : "",
        machine.memory_bytes ? format_bytes(*machine.memory_bytes) : "", "Linux " + machine.kernel,
        machine.governor.empty() ? "" : "governor " + machine.governor};
    facts.insert(facts.end(), machine.accelerators.begin(), machine.accelerators.end());
    std::erase(facts, "");
    text += wrap("  ", printable(fmt::format("{}: {}", name, fmt::join(facts, ", "))));
  }
  return text.empty() ? "" : "\n" + text;
}

std::string closing(const Summary& summary, const TextOptions& options) {
  std::string text = "\n";
  if (const Summary::Overhead& cost = summary.overhead; cost.cpu_s && cost.peak_memory_bytes) {
    text += options.style.faint(fmt::format("jobmeter itself used {} of CPU and {} of memory.",
                                            format_duration(*cost.cpu_s),
                                            format_bytes(*cost.peak_memory_bytes))) +
            "\n";
  }
  if (options.recording.empty()) return text;
  // A command is never wrapped, so that it can be copied.
  return text + fmt::format("More: jobmeter report {} {}\n", options.recording,
                            options.all || summary.phases.empty() ? "--format json" : "--all");
}

}  // namespace

std::string render_text(const Summary& summary, const TextOptions& options) {
  std::vector<std::string> words;
  std::ranges::transform(summary.run.command, std::back_inserter(words), shell_word);
  std::string text =
      words.empty() ? "" : shorten(fmt::format("{}", fmt::join(words, " ")), kColumns) + "\n";
  text += wrap("", printable(describe_run(summary)));

  std::string verdict = wrap("", summary.verdict.message);
  verdict.pop_back();
  text += "\n" + options.style.bold(verdict) + "\n";
  if (!summary.verdict.action.empty()) text += wrap("", summary.verdict.action);

  const std::size_t unlimited = std::string::npos;
  Totals totals;
  add_resources(summary, totals);
  add_energy(summary.energy, totals);
  add_values(summary, options.all ? unlimited : kMostValues, totals);
  text +=
      totals.text(options.style) + phase_tables(summary, options) + rank_table(summary, options);
  text += remarks(summary.findings, options.all ? unlimited : kMostFindings, "  * ");
  text += remarks(summary.gaps, unlimited, "  ! ");
  if (options.all) text += machines(summary);
  return text + closing(summary, options);
}

}  // namespace jobmeter::report
