// Which run a process belongs to.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "protocol/identity.hpp"

namespace jobmeter::recorder {

struct RunName {
  enum class Trust {
    alone,   ///< no other process can share the run, whatever its launcher calls it
    unique,  ///< the id names one run
    reused,  ///< the id is missing, or may have named an earlier run too
  };

  std::string id;  ///< the user's or the launcher's; may be empty
  Trust trust = Trust::alone;
};

RunName run_name_from_environment(const protocol::Identity& identity);

/// 16 hexadecimal digits.
std::string random_id();
std::string short_hash(std::string_view text);

/// Tells runs apart when their launcher does not: a run has each rank once.
///
/// Each rank creates a file, <launch>-<generation>.<rank>, in the recording's hidden ".ranks". It
/// takes the newest generation, or the next if its file is there already. Creating a file
/// exclusively is atomic on NFS and Lustre too.
class RankClaim {
 public:
  RankClaim(const std::filesystem::path& recording, const RunName& name,
            const protocol::Identity& identity);

  /// Whether other ranks of a launch like this one have come, and this rank has not.
  bool is_expected() const;

  /// Returns the run's id.
  std::string take();

  void release();

  /// Removes the claims of earlier runs, but for those that a slower sibling may still look at.
  void remove_outdated() const;

 private:
  int newest_generation() const;
  std::string prefix(int generation) const;

  std::filesystem::path directory_;
  std::string id_;
  std::string launch_;
  std::string rank_;
  int generation_ = 0;
};

}  // namespace jobmeter::recorder
