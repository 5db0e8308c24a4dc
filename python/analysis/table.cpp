#include "table.hpp"

#include <utility>

#include "os/libc/clock.hpp"

namespace jobmeter::python {

Table::Table(const std::vector<Heading>& headings, std::size_t batch_rows, nb::handle sink)
    : batch_rows_(batch_rows), sink_(sink) {
  for (const Heading& heading : headings) columns_.push_back({heading});
}

Table& Table::seconds(Count ns) { return number(ns ? Figure(to_seconds(*ns)) : std::nullopt); }

Table& Table::text(std::optional<std::string_view> value) {
  if (!value) return put<std::int32_t>(std::nullopt);
  Column& column = columns_[next_];
  if (column.texts.empty() || column.texts[column.last_code] != *value) {
    auto found = column.codes.find(*value);
    if (found == column.codes.end()) {
      found = column.codes.emplace(*value, static_cast<std::int32_t>(column.texts.size())).first;
      column.texts.emplace_back(found->first);
    }
    column.last_code = static_cast<std::size_t>(found->second);
  }
  return put<std::int32_t>(static_cast<std::int32_t>(column.last_code));
}

void Table::end_row() {
  constexpr std::size_t kRowsBetweenSignalChecks = 1 << 18;
  next_ = 0;
  if (++rows_ == batch_rows_) return flush();
  if (rows_ % kRowsBetweenSignalChecks != 0) return;
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void Table::finish() {
  if (rows_ > 0 || !has_flushed_) flush();
}

void Table::flush() {
  constexpr std::array kTypes = {"int64", "float64", "bool", "text"};
  const nb::gil_scoped_acquire gil;
  nb::list batch;
  for (Column& kept : columns_) {
    const Column column = std::exchange(kept, {kept.heading});
    batch.append(nb::make_tuple(column.heading.name,
                                kTypes[static_cast<std::size_t>(column.heading.type)],
                                nb::bytearray(column.values.data(), column.values.size()),
                                nb::bytes(column.valid.data(), column.valid.size()), column.texts));
  }
  has_flushed_ = true;
  sink_(std::exchange(rows_, 0), batch);
}

}  // namespace jobmeter::python
