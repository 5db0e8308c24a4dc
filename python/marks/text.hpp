// Python's strings as the C interface takes them. A lone surrogate or a NUL is spelled as its
// escape, so that no name is refused or cut short.
#pragma once

#include <jobmeter/jobmeter.h>
#include <nanobind/nanobind.h>

#include <string>

namespace jobmeter::python {

namespace nb = nanobind;

/// What str() gives for it.
std::string text_of(nb::handle value);

/// For a name that ranks must agree on. Raises TypeError unless it is a str or a whole number,
/// since the text of most objects holds their address.
std::string label_of(nb::handle value, const char* argument);

/// Raises TypeError unless it is a str.
jobmeter_name name_of(nb::handle name);

}  // namespace jobmeter::python
