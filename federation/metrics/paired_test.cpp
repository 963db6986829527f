#include "federation/metrics/paired_test.hpp"

#include <numbers>

#include "federation/metrics/statistics.hpp"

namespace fedbench {
namespace {

/// P(|T| < sqrt(degrees) * tan(angle)), as a finite series in the angle's cosine.
double t_within(double angle, int degrees) {
  const double cosine = std::cos(angle);
  const bool odd = degrees % 2 == 1;
  double term = odd ? cosine : 1;
  double sum = 0;
  for (int power = odd ? 1 : 0; power < degrees - 1; power += 2) {
    sum += term;
    term *= cosine * cosine * (power + 1) / (power + 2);
  }
  sum *= std::sin(angle);
  return odd ? (angle + sum) * 2 / std::numbers::pi : sum;
}

}  // namespace

PairedTest paired_test(std::span<const double> differences) {
  if (differences.empty()) return {};
  const double mean = mean_of(differences);
  const int degrees = static_cast<int>(differences.size()) - 1;
  if (degrees == 0) return {mean};
  // t = sqrt(degrees) * mean / unit
  const double unit = deviation_of(differences) * std::sqrt(degrees / (degrees + 1.0));
  double below = 0;
  double above = std::numbers::pi / 2;
  for (int halving = 0; halving < 60; ++halving) {
    const double middle = std::midpoint(below, above);
    (t_within(middle, degrees) < 0.95 ? below : above) = middle;
  }
  const double margin = unit * std::tan(below);
  const double within = t_within(std::atan(std::abs(mean) / unit), degrees);
  return {mean, mean - margin, mean + margin, within > 1 ? 0 : 1 - within};
}

}  // namespace fedbench
