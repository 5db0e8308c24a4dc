#include "facts.hpp"

namespace jobmeter::python {

Facts::Facts(nb::handle request, nb::handle metadata) {
  if (!request.is_none()) request_ = text_of(request);
  if (metadata.is_none()) return;
  if (!nb::hasattr(metadata, "items")) {
    nb::raise_type_error("metadata must be a mapping, not %s", Py_TYPE(metadata.ptr())->tp_name);
  }
  const nb::object items = metadata.attr("items")();
  for (const nb::handle item : items) {
    const nb::object key = item[0];
    metadata_.push_back({key, name_of(key), text_of(nb::object(item[1]))});
  }
}

void Facts::attach_to(jobmeter_span span) const {
  if (operation_) operation_->attach_to(span);
  if (request_) jobmeter_set_request(span, request_->c_str());
  for (const Note& note : metadata_) jobmeter_set_metadata(span, note.name, note.value.c_str());
}

nb::dict Facts::as_keywords() const {
  nb::dict keywords;
  if (operation_) {
    operation_->add_to(keywords);
    return keywords;
  }
  nb::dict metadata;
  for (const Note& note : metadata_) metadata[note.key] = nb::str(note.value.c_str());
  keywords["metadata"] = metadata;
  if (request_) keywords["request"] = nb::str(request_->c_str());
  return keywords;
}

}  // namespace jobmeter::python
