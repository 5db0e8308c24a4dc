// Other tools' files, turned into an ordinary recording. docs/importing.md describes each format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace jobmeter::importing {

struct Request {
  std::vector<std::filesystem::path> inputs;  ///< files, directories of files, or "-"
  std::filesystem::path output;
  bool force = false;
  std::string host;                         ///< for the files that name none
  std::optional<std::int64_t> interval_ns;  ///< between readings that have no timestamps
};

struct Receipt {
  std::int64_t files = 0;
  std::int64_t ranks = 0;
  std::int64_t spans = 0;
  std::int64_t readings = 0;
  std::int64_t results = 0;           ///< of benchmarks
  std::vector<std::string> warnings;  ///< one line each
};

/// Throws Error, and then leaves the output as it was.
Receipt import_files(const Request& request);

}  // namespace jobmeter::importing
