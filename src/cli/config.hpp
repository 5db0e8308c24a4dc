#pragma once

#include <map>
#include <string>

#include "cli/arguments.hpp"

namespace jobmeter::cli {

/// A command's options from a TOML file: those in its own table, such as [run], and else settings
/// at the top. A key that no command knows is a UsageError that names its line.
std::map<std::string, Given> read_config(const std::string& path, const Command& command);

}  // namespace jobmeter::cli
