// What is made from the commands' tables for people: help, the man page and completions.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cli/arguments.hpp"

namespace jobmeter::cli {

std::string overview();
std::string help_for(const Command& command);

/// jobmeter(1), in roff.
std::string man_page();

/// `words` follow "jobmeter", and the last is being typed. The answer's first line is one of:
///
///   words       each further line has a candidate, and perhaps a tab and what it means
///   files
///   command N   the Nth word, counted from 1, begins another program's command line
///
/// After "--option=", it is about the value alone.
std::string completions(std::span<const std::string_view> words);

}  // namespace jobmeter::cli
