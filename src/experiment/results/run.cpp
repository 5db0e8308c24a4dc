#include "experiment/results/run.hpp"

#include <fmt/core.h>

namespace jobmeter::experiment::results {

std::string Case::label() const {
  std::string text;
  for (const NamedValues* values : {&parameters, &settings}) {
    for (const auto& [name, value] : *values)
      text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, value);
  }
  return text.empty() ? benchmark : text;
}

std::string Case::title() const {
  return parameters.empty() && settings.empty() ? benchmark
                                                : fmt::format("{} {}", benchmark, label());
}

std::string title_of(const Run& run, const std::vector<Case>& cases) {
  if (run.kind == RunKind::idle) return "idle";
  return cases.at(run.case_index).title() + (run.kind == RunKind::warmup ? " (warm-up)" : "");
}

const char* name_of(RunKind kind) {
  return kind == RunKind::idle ? "idle" : kind == RunKind::warmup ? "warmup" : "measured";
}

}  // namespace jobmeter::experiment::results
