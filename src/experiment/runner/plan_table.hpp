// One table of a plan's file. Every mistake in it throws Error with its line and key.
#pragma once

#include <toml++/toml.h>

#include <map>
#include <string>
#include <vector>

#include "os/error.hpp"

namespace jobmeter::experiment::runner {

/// What the parser does not keep of a plan.
class PlanSource {
 public:
  PlanSource(std::string_view text, std::string file);

  /// Empty if it is in no file.
  const std::string& file() const { return file_; }

  /// As it was typed, since 3.10 may be a version and not 3.1.
  std::string spelling(const toml::node& number) const;

 private:
  std::string file_;
  std::string characters_;  ///< the first byte of each, as the parser's columns count them
  std::vector<std::size_t> line_starts_ = {0};
};

class PlanTable {
 public:
  /// Keys may be typed in any letter case, and with _ for -. The source outlives it.
  PlanTable(const toml::table& table, const PlanSource& source, std::string title,
            const std::vector<std::string>& keys);

  /// Null if it is not given.
  const toml::node* find(const std::string& key) const;

  /// Refuses the table unless it has the key. The example is of a value.
  void require(const std::string& key, std::string_view example) const;

  // What is not given is "", false or 0.
  std::string text(const std::string& key) const;
  bool flag(const std::string& key) const;
  std::int64_t duration_ns(const std::string& key) const;

  std::int64_t count(const std::string& key, std::int64_t least) const;

  /// Each of [[key]]; a single [key] counts as one.
  std::vector<const toml::table*> tables(const std::string& key) const;

  /// A text, a number or a boolean, or a list of them, as text.
  std::vector<std::string> values(const toml::node& node, std::string_view key) const;

  [[noreturn]] void refuse(const toml::node& node, std::string_view key,
                           std::string_view problem) const;
  [[noreturn]] void refuse(const std::string& key, std::string_view problem) const;

  /// An Error from `check` gains the line and the key.
  template <typename Check>
  auto checked(const toml::node& node, std::string_view key, Check check) const {
    try {
      return check();
    } catch (const Error& error) {
      refuse(node, key, error.what());
    }
  }

 private:
  const toml::table& table_;
  const PlanSource& source_;
  std::string title_;
  std::map<std::string, const toml::node*> nodes_;
};

/// Those that stand above every table.
inline constexpr std::string_view kTopKeys[] = {"hosts", "repeats", "warmup", "cooldown",
                                                "idle",  "shuffle", "timeout"};

std::string normal_key(std::string_view key);

}  // namespace jobmeter::experiment::runner
