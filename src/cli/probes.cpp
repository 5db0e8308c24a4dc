// The command line and the exit codes of Cloud Mercato's probes, over a run and its export.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/values.hpp"
#include "formats/export/writers.hpp"
#include "os/text.hpp"
#include "recorder/scratch_directory.hpp"
#include "recorder/wrapper.hpp"

namespace jobmeter::cli {
namespace {

using formats::Prober;

struct ProberClass {
  std::string_view name;
  std::optional<Prober> prober;  ///< none for one that is written whenever its sensor was read
  const char* sensor;
};

constexpr ProberClass kClasses[] = {{"system.CpuProber", Prober::cpu, "cpu"},
                                    {"system.MemoryProber", Prober::memory, "memory"},
                                    {"system.NetworkProber", Prober::network, "network"},
                                    {"nvidia.NvidiaGpuProber", Prober::nvidia_gpu, "nvml"},
                                    {"macos.MacosProber", std::nullopt, "powermetrics"}};

ProberClass parse_prober(std::string_view path) {
  std::string_view name = path;
  for (const std::string_view package : {"probes.probers.", "probes.prober."}) {
    if (name.starts_with(package)) name.remove_prefix(package.size());
  }
  const auto* found = std::ranges::find(kClasses, name, &ProberClass::name);
  if (found != std::end(kClasses)) return *found;
  throw Error(
      fmt::format("there is no prober '{}', and jobmeter loads no Python classes; use "
                  "probes.probers.system.CpuProber, .system.MemoryProber, .system.NetworkProber, "
                  ".nvidia.NvidiaGpuProber or .macos.MacosProber",
                  path));
}

std::int64_t parse_duration_or_zero_ns(std::string_view text) {
  return parse_number<double>(trim(text)) == 0.0 ? 0 : parse_duration_ns(text);
}

bool parse_verbose(std::string_view level) {
  if (level == "0" || level == "1" || level == "2") return level != "0";
  throw Error(fmt::format("'{}' is no level; use 0, 1 or 2", level));
}

struct Request {
  recorder::Job job;
  std::vector<Prober> probers;
  std::int64_t delay_ns = 0;
  std::optional<std::string> output;
  bool minds_failure = false;
};

Request read_request(const Arguments& arguments) {
  const auto duration_ns = [&](const char* name) {
    return arguments.value(name, parse_duration_or_zero_ns);
  };
  Request request{.job = {.command = arguments.operands(),
                          .timeout_ns = duration_ns("timeout"),
                          .verbose = arguments.value("verbosity", parse_verbose).value_or(false),
                          .streams = {!arguments.flag("stdin"), arguments.flag("quiet")},
                          .linger_ns = duration_ns("decay").value_or(0),
                          .joinable = false},
                  .delay_ns = duration_ns("delay").value_or(0),
                  .output = arguments.text("output"),
                  .minds_failure = arguments.flag("do-not-ignore-error")};
  if (request.output == "-") request.output.reset();
  recorder::Settings& settings = request.job.plan.settings;
  settings.interval_ns = std::max(duration_ns("interval").value_or(2 * kSecond), kMillisecond);
  settings.sensors.emplace();
  std::vector<ProberClass> classes = arguments.values("probers", parse_prober);
  if (classes.empty()) classes = {kClasses[0], kClasses[1]};
  for (const ProberClass& known : classes) {
    if (std::ranges::count(*settings.sensors, known.sensor) > 0) continue;
    if (known.prober) request.probers.push_back(*known.prober);
    settings.sensors->emplace_back(known.sensor);
  }
  return request;
}

recorder::Ending probe(Request request) {
  recorder::check_program(request.job.command.front());
  if (request.output && request.output != "/dev/stdout") check_writable(*request.output);
  std::this_thread::sleep_for(std::chrono::nanoseconds(request.delay_ns));
  const recorder::ScratchDirectory scratch;
  request.job.plan.output = scratch.path();
  const recorder::Outcome outcome = recorder::run_job(request.job, warn);

  os::OutputFile::discard_on_signals();
  const Recording recording = open_recording({outcome.recording});
  os::OutputFile file(request.output);
  if (recording.shards.empty() ||
      !formats::write_probes(analysis::Host(recording.shards), request.probers, file))
    throw Error("no sample could be kept; set TMPDIR to a place with room");
  file.commit();
  return outcome.ending;
}

int exit_code_of_probes(const recorder::Ending& ending, const Request& request) {
  if (!ending.timed_out && (ending.exit_code == 0 || !request.minds_failure)) return 0;
  const std::string cause = ending.timed_out     ? "ran out of time"
                            : ending.signal != 0 ? fmt::format("got signal {}", ending.signal)
                                                 : fmt::format("exited with {}", ending.exit_code);
  if (!request.job.streams.hide_output)
    warn(fmt::format("the command {}; the samples until then were written", cause).c_str());
  return 1;
}

int run_probes(const Arguments& arguments) {
  if (arguments.flag("version")) {
    write_output({}, JOBMETER_VERSION "\n");
    return 0;
  }
  const Request request = read_request(arguments);
  if (request.job.command.empty())
    throw Error("there is no command to run; write it last, as in: jobmeter probes -i 1 sleep 5");
  try {
    return exit_code_of_probes(probe(request), request);
  } catch (const recorder::CannotRun& error) {
    throw Error(error.what());  // probes exits with 1, and not with 126 or 127
  }
}

}  // namespace

const Command& probes_command() {
  static const Command command{
      .name = "probes",
      .operands = "COMMAND [ARGUMENT...]",
      .summary =
          "Sample the machine around a command, with the flags and JSON of the tool `probes`.",
      .details =
          "It stands in for Cloud Mercato's probes in scripts that use that. For anything else, "
          "use `jobmeter run`.",
      .examples =
          "  jobmeter probes -q -o samples.json ./train\n"
          "  jobmeter probes -i 0.1 -D 0.2 -p probes.probers.system.NetworkProber sleep 0.3\n",
      .options = {{"interval", 'i', "SECONDS", "time between samples (default: 2)", false},
                  {"probers", 'p', "CLASS",
                   "probes.probers.system.CpuProber, .system.MemoryProber, .system.NetworkProber, "
                   ".nvidia.NvidiaGpuProber or .macos.MacosProber; repeat it for several (default: "
                   "the first two)",
                   false},
                  {"delay", 'd', "SECONDS", "wait before sampling and the command start", false},
                  {"decay", 'D', "SECONDS", "go on sampling after the command has ended", false},
                  {"quiet", 'q', nullptr, "hide the command's output", false},
                  {"output", 'o', "FILE", "where the JSON goes (default: standard output)", false},
                  {"stdin", '-', nullptr, "give the command this input, and not an empty one",
                   false},
                  {"do-not-ignore-error", 'I', nullptr, "exit with 1 if the command fails", false},
                  {"timeout", 't', "SECONDS", "end the command after this long, and exit with 1",
                   false},
                  {"verbosity", 'v', "0|1|2", "above 0, log what each sensor found and did", false},
                  {"version", 'V', nullptr, "show jobmeter's version", false}},
      .follows_argparse = true,
      .run = run_probes};
  return command;
}

}  // namespace jobmeter::cli
