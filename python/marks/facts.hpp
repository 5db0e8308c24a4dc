// What a mark says beside its name: `request` and `metadata`, or that it is communication.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "operation.hpp"
#include "text.hpp"

namespace jobmeter::python {

class Facts {
 public:
  /// Either may be None. Their text is taken now, so later changes to them have no effect.
  Facts(nb::handle request, nb::handle metadata);

  explicit Facts(Operation operation) : operation_(std::move(operation)) {}

  bool is_communication() const { return operation_.has_value(); }

  void attach_to(jobmeter_span span) const;

  /// The arguments that would give the same facts.
  nb::dict as_keywords() const;

 private:
  struct Note {
    nb::object key;
    jobmeter_name name;
    std::string value;
  };

  std::optional<Operation> operation_;
  std::optional<std::string> request_;
  std::vector<Note> metadata_;
};

}  // namespace jobmeter::python
