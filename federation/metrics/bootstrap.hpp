// Percentile bootstrap intervals: how far a metric depends on which test samples were drawn.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "federation/metrics/metrics.hpp"
#include "kernels/random.hpp"

namespace fedbench {

/// A metric's value, and its 95% interval. Resamples in which it is undefined are left out.
struct Interval {
  double value = kUndefined;
  double low = kUndefined;
  double high = kUndefined;
};

/// Several models' predictions for the same samples, all measured on the same resamples.
class Bootstrap {
 public:
  static constexpr int kResamples = 2000;
  using Metric = double Metrics::*;

  /// Samples with the same number in `groups` are drawn together; with no groups, one by one.
  Bootstrap(std::span<const Predictions> models, RandomKey key,
            std::span<const std::int64_t> groups = {});

  [[nodiscard]] Interval interval(std::size_t model, Metric metric) const;
  /// The interval of model - baseline. Pairing cancels the samples that both get wrong.
  [[nodiscard]] Interval gain(std::size_t model, std::size_t baseline, Metric metric) const;

 private:
  std::vector<std::vector<Metrics>> metrics_;  ///< [1 + kResamples, model]: the real samples first.
};

}  // namespace fedbench
