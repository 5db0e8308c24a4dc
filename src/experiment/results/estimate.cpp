#include "experiment/results/estimate.hpp"

#include <cmath>
#include <numbers>

#include "analysis/comparison/spread.hpp"

namespace jobmeter::experiment::results {
namespace {

/// The probability that |t| < sqrt(freedom) tan(angle). For whole degrees of freedom it is a finite
/// series in the angle's cosine.
double central_probability(double angle, std::size_t freedom) {
  const double cosine = std::cos(angle);
  const bool odd = freedom % 2 == 1;
  double sum = 0;
  double term = odd ? cosine : 1;
  for (std::size_t power = odd ? 1 : 0; power + 2 <= freedom; power += 2) {
    sum += term;
    term *= cosine * cosine * static_cast<double>(power + 1) / static_cast<double>(power + 2);
  }
  return odd ? (angle + std::sin(angle) * sum) * 2 / std::numbers::pi : std::sin(angle) * sum;
}

double students_t(std::size_t freedom) {
  double low = 0;
  double high = std::numbers::pi / 2;
  for (int step = 0; step < 50; ++step) {
    const double middle = (low + high) / 2;
    (central_probability(middle, freedom) < 0.95 ? low : high) = middle;
  }
  return std::sqrt(static_cast<double>(freedom)) * std::tan(low);
}

}  // namespace

std::optional<Estimate> estimate(const std::vector<double>& values) {
  const Figure mean = analysis::mean_of(values);
  if (!mean) return std::nullopt;
  Estimate result{.mean = *mean, .count = values.size()};
  if (values.size() < 2) return result;
  const auto count = static_cast<double>(values.size());
  result.margin = students_t(values.size() - 1) *
                  std::sqrt(analysis::squares_about_mean(values) / (count - 1) / count);
  return result;
}

}  // namespace jobmeter::experiment::results
