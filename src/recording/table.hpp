// Tables: the series that one sensor reads together, going into frames and coming out of them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "recording/column.hpp"
#include "recording/model.hpp"

namespace jobmeter {

/// The present row of a table. A sensor declares its series, at any time, and sets their values.
class Table {
 public:
  std::size_t declare(Series series) {
    series_.push_back(std::move(series));
    row_.push_back(kMissing);
    return series_.size() - 1;
  }

  void set(std::size_t index, std::optional<std::int64_t> value) {
    row_[index] = value.value_or(kMissing);
  }

  void clear_row() { std::fill(row_.begin(), row_.end(), kMissing); }

  const std::vector<Series>& series() const { return series_; }
  const std::vector<std::int64_t>& row() const { return row_; }

 private:
  std::vector<Series> series_;
  std::vector<std::int64_t> row_;
};

/// Rows that wait to be written. Later rows may be wider than earlier ones.
class RowBuffer {
 public:
  void add(std::int64_t time_ns, const std::vector<std::int64_t>& row);
  bool empty() const { return times_.empty(); }

  /// Packs the rows, and forgets them.
  TableRows take(std::int64_t table);

 private:
  std::vector<std::int64_t> times_;
  std::vector<std::size_t> starts_;
  std::vector<std::int64_t> values_;
};

/// Calls visit(series index, time, value) for each reading that is there, series by series.
template <typename Visitor>
void for_each_reading(const TableRows& rows, std::size_t series_count, Visitor visit) {
  const std::vector<std::int64_t> times = unpack_deltas(rows.times);
  VarintReader varints(rows.values);
  for (std::size_t index = 0; index < series_count && !varints.done(); ++index) {
    DeltaReader values(varints);
    for (const std::int64_t time : times) {
      if (const std::int64_t value = values.next(); value != kMissing) visit(index, time, value);
    }
  }
}

}  // namespace jobmeter
