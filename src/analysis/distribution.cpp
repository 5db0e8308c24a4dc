#include "analysis/distribution.hpp"

#include <cmath>
#include <utility>

namespace jobmeter::analysis {

double Distribution::standard_deviation() const {
  const auto count = static_cast<double>(count_);
  return std::sqrt(std::max(0.0, squares_ / count - sum_ / count * (sum_ / count)));
}

double Distribution::percentile(double percent) {
  const double position = percent / 100 * static_cast<double>(count_ - 1);
  const auto below = static_cast<std::size_t>(position);
  const double lower = at_rank(below);
  const double upper = at_rank(std::min(below + 1, count_ - 1));
  return std::clamp(std::lerp(lower, upper, position - static_cast<double>(below)), min_, max_);
}

void Distribution::spill() {
  for (const double value : std::exchange(values_, {})) add_to_buckets(value);
}

double Distribution::at_rank(std::size_t rank) {
  if (!values_.empty()) {
    std::ranges::nth_element(values_, values_.begin() + static_cast<std::ptrdiff_t>(rank));
    return values_[rank];
  }
  std::size_t seen = 0;
  for (std::size_t i = negative_.counts.size(); i-- > 0;) {
    if ((seen += negative_.counts[i]) > rank) return -negative_.middle(i);
  }
  if ((seen += zeros_) > rank) return 0;
  for (std::size_t i = 0; i < positive_.counts.size(); ++i) {
    if ((seen += positive_.counts[i]) > rank) return positive_.middle(i);
  }
  return max_;
}

void Distribution::Buckets::widen(std::uint64_t key) {
  if (counts.empty()) first = key;
  if (key < first) counts.insert(counts.begin(), first - key, 0);
  first = std::min(first, key);
  counts.resize(std::max(counts.size(), key - first + 1));
}

double Distribution::Buckets::middle(std::size_t index) const {
  return std::bit_cast<double>((first + index) << kDroppedBits | std::uint64_t{1}
                                                                     << (kDroppedBits - 1));
}

}  // namespace jobmeter::analysis
