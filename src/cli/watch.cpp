#include "report/watch/watch.hpp"

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/values.hpp"
#include "os/libc/clock.hpp"

namespace jobmeter::cli {
namespace {

std::int64_t parse_refresh_ns(std::string_view text) {
  const std::int64_t interval_ns = parse_duration_ns(text);
  if (interval_ns < 10 * kMillisecond)
    throw Error("that is too often, since a recording grows once a second; give 10ms or more");
  return interval_ns;
}

int run_watch(const Arguments& arguments) {
  if (arguments.operands().size() != 1 || arguments.operands()[0].empty())
    throw UsageError(
        "this command takes one recording; name it, as in: jobmeter watch train.jobmeter");
  const report::WatchOptions options{
      arguments.operands()[0], arguments.value("interval", parse_refresh_ns).value_or(kSecond),
      arguments.flag("once"), arguments.text("prometheus")};
  if (options.prometheus_file == "-")
    throw UsageError("--prometheus keeps a file up to date; name one, such as train.prom");
  if (options.prometheus_file) check_writable(*options.prometheus_file);
  const int signal = report::watch(options);
  return signal != 0 ? 128 + signal : 0;
}

}  // namespace

const Command& watch_command() {
  static const Command command{
      .name = "watch",
      .operands = "REC",
      .summary = "Follow a running job, also from another host.",
      .details = "It reads only the recording REC, so a shared file system is all that it needs.",
      .examples =
          "  jobmeter watch train.jobmeter\n"
          "  jobmeter watch train.jobmeter --once\n"
          "  jobmeter watch train.jobmeter -i 5s --prometheus train.prom\n",
      // JOBMETER_INTERVAL is the sampling interval, so this one is no setting.
      .options = {{"interval", 'i', "TIME", "time between refreshes (default: 1s)", false},
                  {"once", 0, nullptr, "show the present state, and end", false},
                  {"prometheus", 0, "FILE", "keep this node_exporter textfile up to date instead",
                   false}},
      .run = run_watch};
  return command;
}

}  // namespace jobmeter::cli
