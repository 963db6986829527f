#include "federation/aggregation/privacy_accountant.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <mutex>
#include <numbers>
#include <vector>

#include "core/error.hpp"

namespace fedbench {
namespace {

/// Opacus's default orders, and four larger ones that tighten a small epsilon.
std::vector<double> renyi_orders() {
  std::vector<double> orders;
  for (int tenths = 11; tenths < 110; ++tenths) orders.push_back(tenths / 10.0);
  for (int order = 12; order < 64; ++order) orders.push_back(order);
  for (int order = 128; order <= 1024; order *= 2) orders.push_back(order);
  return orders;
}

/// log(exp(a) + exp(b)), of which one may be log(0).
double log_of_sum(double a, double b) {
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

/// One round's Renyi divergence (Mironov, Talwar and Zhang, "Renyi differential privacy of the
/// sampled Gaussian mechanism"): log(A) / (order - 1), where, for a standard normal t,
///   A = E[(1 - q + q * exp(t / sigma - 1 / (2 sigma^2)))^order].
/// The integrand is smooth and falls off like a Gaussian on either side of [0, order / sigma], so
/// the trapezoid rule is accurate to rounding.
double sampled_gaussian_divergence(double q, double sigma, double order) {
  constexpr double kStep = 0.125;
  constexpr double kTail = 12;
  const double log_absent = std::log1p(-q);
  const double log_present = std::log(q) - 0.5 / (sigma * sigma);
  const auto points = static_cast<std::int64_t>((order / sigma + 2 * kTail) / kStep);
  double log_total = -std::numeric_limits<double>::infinity();
  for (std::int64_t point = 0; point <= points; ++point) {
    const double t = static_cast<double>(point) * kStep - kTail;
    const double log_ratio = log_of_sum(log_absent, log_present + t / sigma);
    log_total = log_of_sum(log_total, order * log_ratio - t * t / 2);
  }
  const double log_moment = log_total + std::log(kStep / std::sqrt(2 * std::numbers::pi));
  return std::max(log_moment, 0.0) / (order - 1);
}

}  // namespace

PrivacySpent privacy_spent(const PrivacyOptions& options, std::int64_t rounds) {
  PrivacySpent best{.epsilon = std::numeric_limits<double>::infinity(), .order = std::nan("")};
  if (options.noise_multiplier == 0) return best;
  for (const double order : renyi_orders()) {
    const double divergence =
        static_cast<double>(rounds) *
        sampled_gaussian_divergence(options.sampling_rate, options.noise_multiplier, order);
    // Balle et al., "Hypothesis testing interpretations and Renyi differential privacy".
    const double epsilon =
        divergence + std::log1p(-1 / order) - std::log(options.delta * order) / (order - 1);
    if (epsilon < best.epsilon) best = {.epsilon = std::max(epsilon, 0.0), .order = order};
  }
  return best;
}

double noise_for(double epsilon, PrivacyOptions options, std::int64_t rounds) {
  constexpr double kMostNoise = 1e4;
  static std::mutex mutex;
  static std::map<std::tuple<double, double, double, std::int64_t>, double> known;
  const std::lock_guard lock(mutex);
  double& answer = known[{epsilon, options.sampling_rate, options.delta, rounds}];
  if (answer > 0) return answer;
  const auto suffices = [&](double noise) {
    options.noise_multiplier = noise;
    return privacy_spent(options, rounds).epsilon <= epsilon;
  };
  if (!suffices(kMostNoise))
    throw InputError(
        "no noise multiplier up to {:g} gives privacy.epsilon={:g}: raise it, or train less",
        kMostNoise, epsilon);
  double enough = kMostNoise;
  for (double little = kLeastNoiseMultiplier; enough > 1.0001 * little;) {
    const double middle = std::sqrt(little * enough);
    (suffices(middle) ? enough : little) = middle;
  }
  return answer = enough;
}

}  // namespace fedbench
