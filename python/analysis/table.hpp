// Rows that reach Python as columns, laid out as Arrow does, so that no row becomes an object.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "analysis/summary.hpp"
#include "bindings.hpp"
#include "formats/export/heading.hpp"

namespace jobmeter::python {

/// Fill it without the GIL. It takes the GIL to hand each batch to its sink.
class Table {
 public:
  using Heading = formats::Heading;
  using Type = Heading::Type;

  Table(const std::vector<Heading>& headings, std::size_t batch_rows, nb::handle sink);

  // Each fills the next cell of the row, which must be of its type.
  Table& integer(Count value) { return put(value); }
  Table& number(Figure value) { return put(value); }
  Table& seconds(Count ns);
  Table& flag(std::optional<bool> value) { return put(value); }
  Table& text(std::optional<std::string_view> value);
  Table& text_if_any(std::string_view value) {
    return text(value.empty() ? std::nullopt : std::optional(value));
  }

  void end_row();

  /// A table without rows still gives one batch, which has the columns.
  void finish();

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  /// A cell of text is a 32-bit index into the batch's distinct texts.
  struct Column {
    Heading heading;
    std::string values;
    std::vector<std::uint8_t> valid;  ///< a bit for each row, the lowest first
    std::unordered_map<std::string, std::int32_t, Hash, std::equal_to<>> codes;
    std::vector<std::string_view> texts;  ///< the keys of `codes`, by code
    std::size_t last_code = 0;
  };

  template <typename T>
  Table& put(std::optional<T> value) {
    Column& column = columns_[next_++];
    const T stored = value.value_or(T());
    column.values.append(reinterpret_cast<const char*>(&stored), sizeof stored);
    if (rows_ % 8 == 0) column.valid.push_back(0);
    if (value) column.valid.back() |= static_cast<std::uint8_t>(1U << rows_ % 8);
    return *this;
  }

  void flush();

  std::vector<Column> columns_;
  std::size_t batch_rows_;
  nb::handle sink_;
  std::size_t next_ = 0;
  std::size_t rows_ = 0;
  bool has_flushed_ = false;
};

}  // namespace jobmeter::python
