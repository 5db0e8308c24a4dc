#include "operation.hpp"

#include <array>

namespace jobmeter::python {
namespace {

constexpr std::array kKinds = {"", "collective", "p2p", "wait"};
static_assert(JOBMETER_COLLECTIVE == 1 && JOBMETER_P2P == 2 && JOBMETER_WAIT == 3);

int kind_of(nb::handle text) {
  for (int kind = JOBMETER_COLLECTIVE; kind <= JOBMETER_WAIT && PyUnicode_Check(text.ptr());
       ++kind) {
    const char* name = kKinds[static_cast<std::size_t>(kind)];
    if (PyUnicode_CompareWithASCIIString(text.ptr(), name) == 0) return kind;
  }
  PyErr_Format(PyExc_ValueError, "kind is %R; use 'collective', 'p2p' or 'wait'", text.ptr());
  nb::raise_python_error();
}

}  // namespace

Operation::Operation(nb::handle kind, nb::handle group, nb::handle bytes) : kind_(kind_of(kind)) {
  if (!group.is_none()) group_ = label_of(group, "group");
  if (bytes.is_none()) return;
  bytes_ = PyNumber_AsSsize_t(bytes.ptr(), PyExc_ValueError);
  if (PyErr_Occurred() != nullptr) nb::raise_python_error();
  if (bytes_ < 0) throw nb::value_error("bytes is negative; give 0 or more, or None if unknown");
}

void Operation::attach_to(jobmeter_span span) const {
  const jobmeter_name group = group_.empty() ? 0 : jobmeter_intern(group_.c_str());
  jobmeter_set_communication(span, kind_, group, bytes_);
}

void Operation::add_to(const nb::dict& keywords) const {
  keywords["kind"] = kKinds[static_cast<std::size_t>(kind_)];
  keywords["group"] = nb::str(group_.c_str());
  if (bytes_ >= 0) keywords["bytes"] = bytes_;
}

}  // namespace jobmeter::python
