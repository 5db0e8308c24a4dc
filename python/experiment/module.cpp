#include <nanobind/nanobind.h>

NB_MODULE(_experiment, module) { (void)module; }
