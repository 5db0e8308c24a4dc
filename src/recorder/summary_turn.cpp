#include "recorder/summary_turn.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "os/libc/clock.hpp"
#include "recorder/run_id.hpp"
#include "recording/recording.hpp"

namespace jobmeter::recorder {
namespace {

/// The wrappers of one role and attempt.
struct Roll {
  bool someone_runs = false;
  bool someone_failed = false;
  std::set<std::int64_t> ranks;
  std::string run_id;
  std::string shard_ids;
  std::size_t shard_count = 0;
};

Roll call_roll(const std::filesystem::path& path, const protocol::Identity& identity) {
  Recording recording = open_recording({path});
  Roll roll{.shard_count = recording.shards.size()};
  for (const Shard& shard : recording.shards) {
    roll.run_id = shard.header.run_id;
    roll.shard_ids += shard.header.shard_id;
  }
  // One shard that is still being written is usually all that needs reading.
  std::ranges::stable_sort(recording.shards, std::greater(), &Shard::being_written);
  for (const Shard& shard : recording.shards) {
    std::set<std::int64_t> running;
    ShardReader reader = shard.read(ShardReader::Want::all_but_marks);
    while (const auto frame = reader.next()) {
      if (const auto* leave = std::get_if<Leave>(&frame->body)) {
        roll.someone_failed |=
            running.erase(leave->client) > 0 && leave->orderly && leave->exit_code != 0;
      }
      const auto* join = std::get_if<Join>(&frame->body);
      if (join == nullptr || join->type != "wrapper" || join->nested ||
          join->role != identity.role || join->attempt != identity.attempt)
        continue;
      running.insert(join->client);
      roll.ranks.insert(join->rank.value_or(0));
    }
    roll.someone_runs = shard.being_written && !running.empty();
    if (roll.someone_runs) break;
  }
  return roll;
}

}  // namespace

Turn find_turn(const Outcome& outcome, const protocol::Identity& identity) {
  const bool failed = outcome.ending.exit_code != 0;
  if (!failed && !outcome.last_of_role) return Turn::none;
  // Of the wrappers that get this far for one occasion, the one that creates its file speaks.
  const auto is_first_for = [&](const std::string& occasion) {
    const std::string name =
        short_hash(fmt::format("{} {} {}", occasion, identity.role, identity.attempt));
    return os::open_file(outcome.recording / (".summary-" + name), O_WRONLY | O_CREAT | O_EXCL) ||
           errno != EEXIST;
  };
  // Ranks often fail together, or just as the others finish; a moment's wait then shows them all.
  const std::int64_t deadline_ns = os::monotonic_ns() + (failed ? kSecond / 4 : 2 * kSecond);
  Roll roll = call_roll(outcome.recording, identity);
  const auto waits = [&] {
    return roll.someone_runs ? failed : std::ssize(roll.ranks) < identity.world_size;
  };
  while (waits() && os::monotonic_ns() < deadline_ns) {
    os::sleep_ns(100 * kMillisecond);
    roll = call_roll(outcome.recording, identity);
  }
  if (roll.someone_runs) return failed && is_first_for(roll.run_id) ? Turn::speak : Turn::none;
  if (!outcome.last_of_role || (roll.shard_count > 1 && !is_first_for(roll.shard_ids)))
    return Turn::none;
  return !roll.someone_failed || is_first_for(roll.run_id) ? Turn::speak : Turn::update;
}

}  // namespace jobmeter::recorder
