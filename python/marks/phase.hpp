#pragma once

#include <nanobind/nanobind.h>

namespace jobmeter::python {

/// Adds Phase, phase(), step() and communication().
void add_phases(nanobind::module_& module);

}  // namespace jobmeter::python
