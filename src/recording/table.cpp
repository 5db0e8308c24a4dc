#include "recording/table.hpp"

namespace jobmeter {

void RowBuffer::add(std::int64_t time_ns, const std::vector<std::int64_t>& row) {
  times_.push_back(time_ns);
  starts_.push_back(values_.size());
  values_.insert(values_.end(), row.begin(), row.end());
}

TableRows RowBuffer::take(std::int64_t table) {
  TableRows rows{.table = table, .times = pack_deltas(times_)};
  const std::size_t width = empty() ? 0 : values_.size() - starts_.back();
  starts_.push_back(values_.size());
  for (std::size_t series = 0; series < width; ++series) {
    DeltaWriter writer(rows.values);
    for (std::size_t row = 0; row < times_.size(); ++row) {
      const std::size_t at = starts_[row] + series;
      writer.add(at < starts_[row + 1] ? values_[at] : kMissing);
    }
  }
  times_.clear();
  starts_.clear();
  values_.clear();
  return rows;
}

}  // namespace jobmeter
