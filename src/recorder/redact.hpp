#pragma once

#include <string>
#include <vector>

namespace jobmeter::recorder {

/// Replaces secrets with "***": the values of options and variables such as --token, --db-password
/// and HF_TOKEN, of authorization headers, and passwords in URLs. It looks inside arguments too, as
/// in sh -c '...'. --tokenizer and --max-tokens are no secrets.
std::vector<std::string> redact(const std::vector<std::string>& command);

}  // namespace jobmeter::recorder
