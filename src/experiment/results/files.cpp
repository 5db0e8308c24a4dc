// The results as JSON and as CSV. docs/experiments.md describes both.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "experiment/results/outputs.hpp"
#include "formats/export/csv_row.hpp"

namespace jobmeter::experiment::results {
namespace {

using formats::CsvRow;
using formats::json_string;

std::string json_number(Figure value) {
  return value && std::isfinite(*value) ? fmt::format("{}", *value) : "null";
}

std::string json_flag(std::optional<bool> flag) { return flag ? fmt::format("{}", *flag) : "null"; }

std::string json_values(const NamedValues& values) {
  return formats::json_object({values.begin(), values.end()});
}

template <typename Items, typename Spell>
std::string json_list(const Items& items, Spell spell, const char* before_each = "\n  ") {
  std::string text;
  for (const auto& item : items)
    text += fmt::format("{}{}{}", text.empty() ? "" : ",", before_each, spell(item));
  return fmt::format("[{}]", text);
}

std::string case_json(const CaseResult& row) {
  std::string text = fmt::format(
      R"({{"benchmark": {}, "parameters": {}, "settings": {}, "succeeded": {}, "failed": {}, )",
      json_string(row.what.benchmark), json_values(row.what.parameters),
      json_values(row.what.settings), row.succeeded, row.failed);
  for (const auto& [name, figure] : kFigures) {
    const std::optional<Estimate>& value = row.*figure;
    text += value ? fmt::format(R"("{}": {{"mean": {}, "margin": {}, "count": {}}}, )", name,
                                json_number(value->mean), json_number(value->margin), value->count)
                  : fmt::format(R"("{}": null, )", name);
  }
  return text + fmt::format(R"("unit": {}, "pareto": {}}})", json_string(row.what.unit),
                            json_flag(row.on_pareto_front));
}

std::string recording_of(const Run& run) {
  return fmt::format("{}/{}", run.directory, kRecordingName);
}

std::string run_json(const Run& run) {
  return fmt::format(
      R"({{"number": {}, "kind": "{}", "case": {}, "repeat": {}, "failure": {}, "hosts": {}, )"
      R"("started_at_s": {}, "time_s": {}, "energy_j": {}, "result": {}, "recording": {}}})",
      run.number, name_of(run.kind),
      run.kind == RunKind::idle ? "null" : std::to_string(run.case_index),
      run.repeat > 0 ? std::to_string(run.repeat) : "null",
      run.failure.empty() ? "null" : json_string(run.failure),
      json_list(run.hosts, json_string, ""), run.start_s, json_number(run.time_s),
      json_number(run.energy_j), json_number(run.result), json_string(recording_of(run)));
}

std::string best_json(const BenchmarkResult& benchmark) {
  std::string text = fmt::format(R"({{"benchmark": {})", json_string(benchmark.name));
  for (const auto& [goal, index, clear] : benchmark.best) {
    text += index ? fmt::format(R"(, "{}": {{"case": {}, "clear": {}}})", goal, *index,
                                json_flag(clear))
                  : fmt::format(R"(, "{}": null)", goal);
  }
  return text + "}";
}

/// The columns that say which case a row is of. Their prefixes keep users' names apart from ours.
class CaseColumns {
 public:
  explicit CaseColumns(const std::vector<Case>& cases) {
    for (const Case& what : cases) {
      for (const auto& [name, value] : cells_of(what)) {
        if (std::ranges::count(names_, name) == 0) names_.push_back(name);
      }
    }
  }

  CsvRow header() const {
    CsvRow row;
    row.word("benchmark");
    for (const std::string& name : names_) row.text(name);
    return row;
  }

  CsvRow row(const Case& what) const {
    const NamedValues cells = cells_of(what);
    CsvRow row;
    row.text_if_any(what.benchmark);
    for (const std::string& name : names_) {
      const auto cell = std::ranges::find(cells, name, &NamedValues::value_type::first);
      cell == cells.end() ? row.word("") : row.text(cell->second);
    }
    return row;
  }

 private:
  static NamedValues cells_of(const Case& what) {
    NamedValues cells;
    for (const auto& [name, value] : what.parameters)
      cells.emplace_back("parameter." + name, value);
    for (const auto& [name, value] : what.settings) cells.emplace_back("setting." + name, value);
    return cells;
  }

  std::vector<std::string> names_;
};

void write_cases(const Results& results, const CaseColumns& columns) {
  os::OutputFile file(results.experiment.directory / "results.csv");
  CsvRow header = columns.header().word("succeeded,failed");
  for (const NamedFigure& figure : kFigures)
    header.word(fmt::format("{0},{0}_margin", figure.name));
  header.word("unit,pareto").write_to(file);
  for (const CaseResult& sums : results.cases) {
    CsvRow row = columns.row(sums.what).integer(sums.succeeded).integer(sums.failed);
    for (const NamedFigure& named : kFigures) {
      const std::optional<Estimate>& value = sums.*named.figure;
      value ? row.number(value->mean).number(value->margin) : row.word(",");
    }
    row.text_if_any(sums.what.unit);
    row.flag(sums.on_pareto_front).write_to(file);
  }
  file.commit();
}

void write_runs(const Experiment& experiment, const CaseColumns& columns) {
  os::OutputFile file(experiment.directory / "runs.csv");
  CsvRow row;
  row.word("number,kind").cells(columns.header());
  row.word("repeat,failure,hosts,started_at_s,time_s,energy_j,result,recording").write_to(file);
  for (const Run& run : experiment.runs) {
    row.integer(static_cast<std::int64_t>(run.number)).word(name_of(run.kind));
    row.cells(columns.row(run.kind == RunKind::idle ? Case{} : experiment.cases[run.case_index]));
    row.integer(run.repeat > 0 ? Count(run.repeat) : std::nullopt).text_if_any(run.failure);
    row.text(fmt::format("{}", fmt::join(run.hosts, " "))).integer(run.start_s);
    row.number(run.time_s).number(run.energy_j).number(run.result);
    row.text(recording_of(run)).write_to(file);
  }
  file.commit();
}

void write_whole(const std::filesystem::path& path, std::string_view content) {
  os::OutputFile file(path);
  file.write(content);
  file.commit();
}

}  // namespace

std::string render_json(const Results& results) {
  const Experiment& experiment = results.experiment;
  return fmt::format(
      "{{\"name\": {}, \"planned_runs\": {}, \"failed_runs\": {}, \"idle_w\": {}, "
      "\"energy_estimated\": {},\n\"notes\": {},\n\"cases\": {},\n\"best\": {},\n\"runs\": {}}}\n",
      json_string(experiment.name), experiment.planned_runs, results.failed_runs,
      json_number(results.idle_w), results.energy_estimated, json_list(results.notes, json_string),
      json_list(results.cases, case_json), json_list(results.benchmarks, best_json),
      json_list(experiment.runs, run_json));
}

void write_files(const Results& results) {
  const CaseColumns columns(results.experiment.cases);
  write_cases(results, columns);
  write_runs(results.experiment, columns);
  write_whole(results.experiment.directory / "results.json", render_json(results));
  write_whole(results.experiment.directory / "results.html", render_page(results));
}

}  // namespace jobmeter::experiment::results
