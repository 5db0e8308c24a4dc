// Reading what people type, on a command line or in a file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jobmeter {

/// Throws Error.
bool parse_boolean(std::string_view text);

std::optional<double> parse_non_negative(std::string_view text);

/// A positive duration such as 50ms, 2s or 1h; a bare number is seconds. Throws Error.
std::int64_t parse_duration_ns(std::string_view text);

/// "; did you mean X?" if one of `known` is close to `word`, and else `otherwise`.
std::string suggest(std::string_view word, const std::vector<std::string>& known,
                    std::string_view otherwise);

}  // namespace jobmeter
