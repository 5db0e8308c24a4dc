#include "analysis/stragglers/stragglers.hpp"

namespace jobmeter {

Stragglers find_stragglers(const Recording& /*recording*/, const StragglerOptions& /*options*/) {
  return {};
}

}  // namespace jobmeter
