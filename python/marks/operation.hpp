// The arguments that make a mark communication.
#pragma once

#include <cstdint>
#include <string>

#include "text.hpp"

namespace jobmeter::python {

class Operation {
 public:
  /// `group` and `bytes` may be None.
  Operation(nb::handle kind, nb::handle group, nb::handle bytes);

  void attach_to(jobmeter_span span) const;

  /// Adds the arguments that would give the same.
  void add_to(const nb::dict& keywords) const;

 private:
  int kind_ = 0;
  std::string group_;  ///< empty for all ranks
  std::int64_t bytes_ = -1;
};

}  // namespace jobmeter::python
