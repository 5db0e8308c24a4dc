#include "experiment/bench/rank.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "experiment/bench/workload.hpp"
#include "os/error.hpp"
#include "os/libc/platform.hpp"
#include "os/libc/socket.hpp"
#include "os/output_file.hpp"
#include "os/process.hpp"
#include "os/text.hpp"
#include "recorder/scratch_directory.hpp"
#include "recorder/wrapper.hpp"

namespace jobmeter::experiment::bench {
namespace fs = std::filesystem;
namespace {

/// While one lives, what is written to stdout comes out with kLineMark and the time.
class LineStamper {
 public:
  LineStamper() : outer_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)) {
    int ends[2];
    if (!outer_ || !os::open_pipe(ends))
      throw Error(fmt::format("cannot make a pipe: {}; raise `ulimit -n`", std::strerror(errno)));
    inner_ = os::Fd(ends[0]);
    dup2(os::Fd(ends[1]).get(), STDOUT_FILENO);
    // Signals are the wrapper's to pass on.
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    thread_ = std::thread([this] { relay(); });
    pthread_sigmask(SIG_SETMASK, &former, nullptr);
  }
  LineStamper(const LineStamper&) = delete;
  LineStamper& operator=(const LineStamper&) = delete;

  ~LineStamper() {
    // What the command left behind may hold the pipe open, so its end cannot be waited for.
    os::write_all(STDOUT_FILENO, fmt::format("{}\n", kLastLine));
    thread_.join();
    dup2(outer_.get(), STDOUT_FILENO);
  }

 private:
  static constexpr std::string_view kLastLine = "jobmeter-last-line";

  void relay() const {
    std::string pending;
    char bytes[4096];
    for (long size = 0; (size = read(inner_.get(), bytes, sizeof bytes)) > 0;) {
      const std::int64_t now_ns = os::wall_ns();
      pending.append(bytes, static_cast<std::size_t>(size));
      for (std::size_t end = 0; (end = pending.find('\n')) != pending.npos;
           pending.erase(0, end + 1)) {
        std::string_view line(pending.data(), end);
        const bool is_last = line.ends_with(kLastLine);
        if (is_last) line.remove_suffix(kLastLine.size());
        if (!is_last || !line.empty())
          os::write_all(outer_.get(), fmt::format("{}{} {}\n", kLineMark, now_ns, line));
        if (is_last) return;
      }
    }
  }

  os::Fd outer_, inner_;
  std::thread thread_;
};

std::string_view order(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

/// xhpl reads HPL.dat and prints. hpcc reads hpccinf.txt, and appends to hpccoutf.txt.
void enter_with_hpl_input(const fs::path& directory, std::string_view numbers) {
  const auto next = [&] { return parse_number(take_until(numbers, ',')).value_or(0); };
  os::OutputFile file((directory / "HPL.dat").string());
  file.write(hpl_input_text({next(), next(), next(), next()}));
  file.commit();
  fs::create_symlink("HPL.dat", directory / "hpccinf.txt");
  fs::create_symlink("/dev/stdout", directory / "hpccoutf.txt");
  fs::current_path(directory);
}

recorder::Ending record_rank(const recorder::Job& job, protocol::Link::NoticeHandler warn) {
  std::optional<recorder::ScratchDirectory> scratch;
  if (const std::string_view numbers = order(kHplVariable); !numbers.empty())
    enter_with_hpl_input(scratch.emplace().path(), numbers);
  std::optional<LineStamper> stamper;
  if (job.plan.identity.rank <= 0) stamper.emplace();
  return recorder::run_job(job, warn).ending;
}

}  // namespace

std::string spare_directory(std::string_view token) {
  return fmt::format("/tmp/jobmeter{}", token);
}

void run_rank(const std::vector<std::string>& command, protocol::Link::NoticeHandler warn) {
  if (order(kSettingsVariable).empty() || command.empty()) {
    throw Error(
        "this rank was given no orders; use a launcher that passes variables on, such as mpirun "
        "or srun");
  }
  // The directory has been checked by whoever started the ranks.
  recorder::Plan plan{.settings = recorder::read_ticket(order(kSettingsVariable)),
                      .force = true,
                      .identity = protocol::identity_from_environment()};
  unsetenv(kSettingsVariable);
  setenv("JOBMETER_RUN_ID", plan.settings.run_id.c_str(), 1);
  std::error_code ignored;
  const bool shared = fs::exists(plan.settings.output / order(kTokenVariable), ignored);
  plan.output = shared ? plan.settings.output : fs::path(spare_directory(order(kTokenVariable)));
  if (!shared && !os::make_private_directory(plan.output->c_str()))
    throw Error(
        fmt::format("cannot make {}; check that /tmp can be written", plan.output->string()));
  const auto say_host = [&] {
    os::write_all(STDOUT_FILENO, fmt::format("{}{} {} {}\n", kHostMark, os::wall_ns(),
                                             shared ? "shared" : "apart", os::host_name()));
  };
  say_host();
  const recorder::Ending ending = record_rank({.plan = plan, .command = command}, warn);
  say_host();
  recorder::end_like(ending);
}

}  // namespace jobmeter::experiment::bench
