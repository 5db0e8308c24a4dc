#include "recorder/destination.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <ctime>

#include "os/error.hpp"
#include "os/process.hpp"
#include "recording/recording.hpp"

namespace jobmeter::recorder {
namespace fs = std::filesystem;
namespace {

std::string safe_for_file_name(std::string text) {
  text.resize(std::min<std::size_t>(text.size(), 64));
  for (char& c : text) {
    const bool first = &c == text.data();
    if (std::isalnum(static_cast<unsigned char>(c)) == 0 && (first || (c != '.' && c != '-')))
      c = '_';
  }
  return text;
}

std::string run_tag(const Settings& settings) {
  return "." + short_hash(settings.run_id).substr(8) + ".";
}

bool is_own_shard(const fs::path& shard, const Settings& settings) {
  return shard.filename().string().find(run_tag(settings)) != std::string::npos;
}

void remove_shards(const Settings& settings, bool own) {
  std::error_code ignored;
  for (const fs::path& shard : list_shards(settings.output)) {
    if (is_own_shard(shard, settings) == own) fs::remove(shard, ignored);
  }
}

std::string date_and_time(std::time_t time) {
  std::tm local{};
  char text[32];
  return {text, std::strftime(text, sizeof text, "%Y%m%d-%H%M%S", localtime_r(&time, &local))};
}

fs::path default_path(const std::string& program, const std::string& tag, int copy = 1) {
  return fs::current_path() /
         fmt::format("{}-{}{}.jobmeter", safe_for_file_name(fs::path(program).filename()),
                     safe_for_file_name(tag), copy > 1 ? fmt::format("-{}", copy) : "");
}

bool has_place_for(const fs::path& path, const Plan& plan, const RunName& name) {
  // A sibling that has just made it may not have claimed its rank yet.
  const bool unused = list_shards(path).empty() && os::list_directory(path / ".ranks").empty();
  return unused || RankClaim(path, name, plan.identity).is_expected();
}

/// Whether a recorder of another run on this host still writes there.
bool is_in_use(const Settings& settings) {
  return std::ranges::any_of(list_shards(settings.output), [&](const fs::path& path) {
    if (is_own_shard(path, settings)) return false;
    try {
      const Recording other = open_recording({path});
      return !other.shards.empty() && other.shards[0].being_written &&
             os::is_local_fingerprint(other.shards[0].header.recorder_fingerprint);
    } catch (const std::exception&) {
      return false;  // a sibling has removed it, or it is damaged
    }
  });
}

/// The oldest recording of the last half minute that is waiting for this rank.
std::optional<fs::path> find_siblings_recording(const Plan& plan, const RunName& name) {
  const std::time_t now = std::time(nullptr);
  for (std::time_t time = now - 30; time <= now + 2; ++time) {
    fs::path path;
    for (int copy = 1; fs::exists(path = default_path(plan.program, date_and_time(time), copy));
         ++copy) {
      if (has_place_for(path, plan, name)) return path;
    }
  }
  return std::nullopt;
}

}  // namespace

Destination::Destination(const Plan& plan)
    : settings_(plan.settings),
      force_(plan.force),
      name_(run_name_from_environment(plan.identity)) {
  try {
    plan.output ? make_directory(resolve_output(*plan.output)) : choose_default(plan);
    if (name_.trust == RunName::Trust::reused) {
      settings_.run_id = claim_.emplace(settings_.output, name_, plan.identity).take();
    } else {
      settings_.run_id = name_.trust == RunName::Trust::alone ? random_id() : name_.id;
    }
    check();
  } catch (...) {
    take_back();
    throw;
  }
}

Destination::~Destination() {
  if (!kept_) take_back();
}

void Destination::check() const {
  const std::string path = fs::proximate(settings_.output);
  // The recorder of a run that was killed just now needs a moment to end.
  for (int attempt = 0; force_ && is_in_use(settings_); ++attempt) {
    if (attempt == 20)
      throw Error(
          fmt::format("another run is still recording in {}; choose another name with -o, or wait "
                      "for it to end",
                      path));
    os::sleep_ns(50 * kMillisecond);
  }
  if (force_) return;
  const std::vector<fs::path> shards = list_shards(settings_.output);
  if (std::ranges::any_of(shards,
                          [&](const fs::path& shard) { return !is_own_shard(shard, settings_); })) {
    throw Error(
        fmt::format("{} already holds another run's recording; choose another name with -o, or "
                    "replace it with --force",
                    path));
  }
  const auto foreign = [](const std::string& name) {
    return name[0] != '.' && !name.ends_with(kShardExtension);
  };
  if (shards.empty() && std::ranges::any_of(os::list_directory(settings_.output), foreign)) {
    throw Error(fmt::format(
        "{} holds other files; name a new directory with -o, or record beside them with --force",
        path));
  }
}

void Destination::keep() {
  kept_ = true;
  if (!force_) return;
  remove_shards(settings_, false);
  if (claim_) claim_->remove_outdated();
}

void Destination::make_directory(const fs::path& path) {
  settings_.output = path;
  std::error_code error;
  created_ = fs::create_directories(path, error);
  if (!error) return;
  if (std::error_code ignored; fs::exists(path, ignored)) {
    throw Error(
        fmt::format("{} is a file, and a recording is a directory; choose another name with -o",
                    path.string()));
  }
  throw Error(fmt::format("cannot create {}: {}; choose another place with -o", path.string(),
                          error.message()));
}

void Destination::choose_default(const Plan& plan) {
  const bool alone = name_.trust == RunName::Trust::alone;
  for (int copy = 1; !alone && !name_.id.empty(); ++copy) {
    const fs::path path = default_path(plan.program, name_.id, copy);
    if (name_.trust == RunName::Trust::unique || has_place_for(path, plan, name_))
      return make_directory(path);
  }
  std::optional<fs::path> shared = alone ? std::nullopt : find_siblings_recording(plan, name_);
  if (shared) return make_directory(*shared);
  const std::string tag = name_.id.empty() ? date_and_time(std::time(nullptr)) : name_.id;
  for (int copy = 1; !created_; ++copy) {
    const fs::path path = default_path(plan.program, tag, copy);
    if (!fs::exists(path)) make_directory(path);
  }
  if (alone) return;
  // Siblings may each have made one just now. All of them move to the oldest.
  os::sleep_ns(100 * kMillisecond);
  shared = find_siblings_recording(plan, name_);
  if (!shared || shared == settings_.output) return;
  take_back();
  make_directory(*shared);
}

void Destination::take_back() {
  if (claim_) claim_->release();
  if (name_.trust == RunName::Trust::alone && !settings_.run_id.empty())
    remove_shards(settings_, true);
  std::error_code ignored;  // a directory that a sibling uses is not empty, and stays
  if (created_) fs::remove(settings_.output / ".ranks", ignored);
  if (created_) fs::remove(settings_.output, ignored);
}

fs::path resolve_output(const fs::path& path) {
  std::error_code error;
  fs::path resolved = fs::weakly_canonical(fs::absolute(path), error);
  if (error) resolved = fs::absolute(path);
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

fs::path new_shard_path(const Settings& settings, const std::string& shard_id) {
  return settings.output / fmt::format("{}{}{}{}", safe_for_file_name(os::host_name()),
                                       run_tag(settings), shard_id.substr(0, 8), kShardExtension);
}

bool belongs_to_another_run(const Settings& settings) {
  const std::vector<fs::path> shards = list_shards(settings.output);
  return !shards.empty() && std::ranges::none_of(shards, [&](const fs::path& shard) {
    return is_own_shard(shard, settings);
  });
}

}  // namespace jobmeter::recorder
