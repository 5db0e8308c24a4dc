#include "recorder/summary_turn.hpp"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "os/libc/clock.hpp"
#include "recorder/run_id.hpp"
#include "recording/recording.hpp"

namespace jobmeter::recorder {
namespace {

struct Roll {
  bool someone_runs = false;
  std::set<std::int64_t> ranks;
  std::string shard_ids;
  std::size_t shard_count = 0;
};

Roll call_roll(const std::filesystem::path& path, const protocol::Identity& identity) {
  Recording recording = open_recording({path});
  Roll roll{.shard_count = recording.shards.size()};
  for (const Shard& shard : recording.shards) roll.shard_ids += shard.header.shard_id;
  // One shard that is still being written is usually all that needs reading.
  std::ranges::stable_partition(recording.shards, &Shard::being_written);
  for (const Shard& shard : recording.shards) {
    std::set<std::int64_t> running;
    ShardReader reader = shard.read(ShardReader::Want::all_but_marks);
    while (const auto frame = reader.next()) {
      if (const auto* leave = std::get_if<Leave>(&frame->body)) running.erase(leave->client);
      const auto* join = std::get_if<Join>(&frame->body);
      if (join == nullptr || join->type != "wrapper" || join->nested || join->role != identity.role)
        continue;
      running.insert(join->client);
      if (join->attempt == identity.attempt) roll.ranks.insert(join->rank.value_or(0));
    }
    roll.someone_runs = shard.being_written && !running.empty();
    if (roll.someone_runs) break;
  }
  return roll;
}

}  // namespace

bool takes_summary_turn(const std::filesystem::path& recording,
                        const protocol::Identity& identity) {
  const std::int64_t deadline_ns = os::monotonic_ns() + 2 * kSecond;
  for (;; os::sleep_ns(100 * kMillisecond)) {
    const Roll roll = call_roll(recording, identity);
    if (roll.someone_runs) return false;
    if (std::ssize(roll.ranks) < identity.world_size && os::monotonic_ns() < deadline_ns) continue;
    if (roll.shard_count == 1) return true;
    // The last wrappers of two shards may both get this far.
    const std::string marker =
        ".summary-" + short_hash(roll.shard_ids + identity.role + std::to_string(identity.attempt));
    return os::open_file(recording / marker, O_WRONLY | O_CREAT | O_EXCL) || errno != EEXIST;
  }
}

}  // namespace jobmeter::recorder
