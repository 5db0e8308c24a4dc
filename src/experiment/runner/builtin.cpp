#include "experiment/runner/builtin.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "os/error.hpp"
#include "os/text.hpp"
#include "os/typed.hpp"

namespace jobmeter::experiment::runner {
namespace {

using BuiltinType = Plan::Benchmark::Type;

std::int64_t parse_positive(const std::string& text) {
  if (const auto number = parse_number(text); number > 0) return *number;
  throw Error(fmt::format("'{}' is not a whole number above 0; write it like 4", text));
}

void set_parameter(bench::Workload& workload, const std::string& name, const std::string& value) {
  if (name == "size") workload.size = parse_positive(value);
  if (name == "block-size") workload.block_size = parse_positive(value);
  if (name == "grid-rows") workload.grid_rows = parse_positive(value);
  if (name == "ranks") workload.ranks = parse_positive(value);
  if (name == "test") workload.test = value;
  if (name == "program") workload.program = value;
  if (name == "launcher") workload.launcher = value;
  for (std::string_view rest = value, word;
       name == "arguments" && !(word = take_word(rest)).empty();)
    workload.arguments.emplace_back(word);
}

std::vector<std::string> parameters_of(BuiltinType type) {
  if (type == BuiltinType::sleep) return {"duration"};
  if (type == BuiltinType::osu) return {"test", "arguments", "ranks", "program", "launcher"};
  return {"size", "block-size", "grid-rows", "ranks", "program", "launcher"};
}

}  // namespace

void check_builtin_parameter(BuiltinType type, const Axis& parameter) {
  if (type == BuiltinType::command) return;
  const std::vector<std::string> known = parameters_of(type);
  if (std::ranges::count(known, parameter.name) == 0) {
    throw Error("this type has no such parameter" +
                suggest(parameter.name, known, fmt::format("; use {}", fmt::join(known, ", "))));
  }
  for (const std::string& value : parameter.values) {
    if (type == BuiltinType::sleep) parse_duration_ns(value);
    bench::Workload unused;
    set_parameter(unused, parameter.name, value);
  }
}

std::pair<std::string, std::string> needed_parameter(BuiltinType type) {
  if (type == BuiltinType::sleep) return {"duration", R"("10s")"};
  if (type == BuiltinType::hpl) return {"size", "10000"};
  return {};
}

void describe_builtin_result(BuiltinType type, results::Case& what) {
  const std::optional<bench::Workload> workload = bench_workload(type, what);
  if (!workload) return;
  const bool is_bandwidth = lower_case(workload->test).find("bw") != std::string::npos;
  what.unit = type == BuiltinType::hpl ? "Gflops" : is_bandwidth ? "MB/s" : "us";
  what.higher_is_better = type == BuiltinType::hpl || is_bandwidth;
}

std::vector<std::string> sleep_command(std::int64_t duration_ns) {
  return {"sleep", fmt::format("{}", to_seconds(duration_ns))};
}

std::vector<std::string> sleep_command(const results::Case& what) {
  return sleep_command(parse_duration_ns(what.parameters.at(0).second));
}

std::optional<bench::Workload> bench_workload(BuiltinType type, const results::Case& what) {
  using Suite = bench::Workload::Suite;
  if (type != BuiltinType::hpl && type != BuiltinType::osu) return std::nullopt;
  bench::Workload workload{.suite = type == BuiltinType::hpl ? Suite::hpl : Suite::osu};
  for (const auto& [name, value] : what.parameters) set_parameter(workload, name, value);
  return workload;
}

void read_builtin_result(BuiltinType type, const Summary& summary, Run& run) {
  if (type != BuiltinType::hpl && type != BuiltinType::osu) return;
  if (summary.benchmarks.empty()) throw Error("it printed no result");
  const Benchmark& found = summary.benchmarks.front();
  if (type == BuiltinType::hpl) {
    run.result = ratio(found.flops_per_s, 1e9);
    run.time_s = found.duration_s;
    run.energy_j = found.energy_j;
    run.mean_w = found.mean_w;
  } else if (!found.rows.empty()) {
    run.result = ratio(found.rows.back().bandwidth_bytes_per_s, 1e6);
    if (!run.result) run.result = ratio(found.rows.front().latency_s, 1e-6);
  }
}

}  // namespace jobmeter::experiment::runner
