#pragma once

#include <stdexcept>

namespace jobmeter {

/// A failure that the user should read: one line that gives the cause, and then the fix.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace jobmeter
