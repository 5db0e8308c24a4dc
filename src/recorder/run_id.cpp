#include "recorder/run_id.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <random>

#include "os/error.hpp"
#include "os/file.hpp"
#include "os/process.hpp"
#include "os/text.hpp"
#include "protocol/ticket.hpp"

namespace jobmeter::recorder {
namespace fs = std::filesystem;
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// MPICH puts no id in the environment, but its proxies on all hosts are given one address to call.
std::string hydra_address() {
  for (const int pid : os::lineage_of(getppid())) {
    const std::vector<std::string> command = os::command_of(pid);
    const auto option = std::ranges::find(command, "--control-port");
    if (command.end() - option > 1 && command[0].ends_with("pmi_proxy")) return option[1];
  }
  return "";
}

/// An id can be trusted if it comes from the launcher that numbered the ranks. torchrun's is
/// whatever the user typed, and "none" by default.
RunName name_from_launcher(protocol::Launcher launcher) {
  using protocol::Launcher;
  const auto trust_if = [](bool own) {
    return own ? RunName::Trust::unique : RunName::Trust::reused;
  };
  if (const std::string id = variable("TORCHELASTIC_RUN_ID"); !id.empty() && id != "none") {
    return {id, RunName::Trust::reused};
  }
  if (const std::string id = variable("PMIX_NAMESPACE");
      !id.empty() && !variable("OMPI_COMM_WORLD_RANK").empty()) {
    // Open MPI 4 makes it from a 16-bit hash, so it does come round again.
    return {id, RunName::Trust::reused};
  }
  if (const std::string id = launcher == Launcher::pmi ? hydra_address() : ""; !id.empty()) {
    return {id, RunName::Trust::reused};
  }
  if (protocol::in_slurm_step()) {
    return {variable("SLURM_JOB_ID") + "." + variable("SLURM_STEP_ID"),
            trust_if(launcher == Launcher::slurm || launcher == Launcher::pmix)};
  }
  return {"", RunName::Trust::reused};
}

}  // namespace

RunName run_name_from_environment(const protocol::Identity& identity) {
  if (const std::string id = variable("JOBMETER_RUN_ID"); !id.empty())
    return {id, RunName::Trust::unique};
  RunName name = name_from_launcher(identity.launcher);
  if (!identity.has_siblings()) name.trust = RunName::Trust::alone;
  return name;
}

std::string random_id() {
  std::random_device source("/dev/urandom");
  return fmt::format("{:08x}{:08x}", source(), source());
}

std::string short_hash(std::string_view text) {
  return fmt::format("{:016x}", protocol::hash_text(text));
}

RankClaim::RankClaim(const fs::path& recording, const RunName& name,
                     const protocol::Identity& identity)
    : directory_(recording / ".ranks"),
      id_(name.id.empty() ? fmt::format("{}-ranks", identity.world_size) : name.id),
      launch_(short_hash(id_) + "-"),
      rank_(fmt::format("{}.{}.{}", short_hash(identity.role), identity.rank, identity.attempt)) {}

bool RankClaim::is_expected() const {
  const int generation = newest_generation();
  return generation > 0 && !fs::exists(directory_ / (prefix(generation) + rank_));
}

std::string RankClaim::take() {
  std::error_code ignored;
  fs::create_directory(directory_, ignored);
  for (int generation = std::max(newest_generation(), 1);; ++generation) {
    if (os::open_file(directory_ / (prefix(generation) + rank_), O_WRONLY | O_CREAT | O_EXCL)) {
      generation_ = generation;
      return generation == 1 ? id_ : fmt::format("{}#{}", id_, generation);
    }
    if (const int cause = errno; cause != EEXIST) {
      throw Error(fmt::format("cannot write in {}: {}; choose another place with -o",
                              directory_.parent_path().string(), std::strerror(cause)));
    }
  }
}

void RankClaim::release() {
  std::error_code ignored;
  if (generation_ > 0) fs::remove(directory_ / (prefix(generation_) + rank_), ignored);
}

void RankClaim::remove_outdated() const {
  std::error_code ignored;
  for (const std::string& name : os::list_directory(directory_)) {
    if (name.starts_with(prefix(generation_)) || name.starts_with(prefix(generation_ - 1)))
      continue;
    fs::remove(directory_ / name, ignored);
  }
}

int RankClaim::newest_generation() const {
  int newest = 0;
  for (const std::string& name : os::list_directory(directory_)) {
    if (!name.starts_with(launch_)) continue;
    std::string_view rest = std::string_view(name).substr(launch_.size());
    newest = std::max(newest, parse_number<int>(take_until(rest, '.')).value_or(0));
  }
  return newest;
}

std::string RankClaim::prefix(int generation) const {
  return fmt::format("{}{}.", launch_, generation);
}

}  // namespace jobmeter::recorder
