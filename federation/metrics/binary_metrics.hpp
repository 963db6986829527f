// The two-class metrics of metrics.hpp, for a study that measures hundreds of thousands of models.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "federation/metrics/metrics.hpp"

namespace fedbench {

/// One model's metrics. For a diverged model, only `n` is set.
struct BinaryScore {
  std::int64_t n = 0;
  std::int32_t tp = -1;
  std::int32_t fp = -1;
  std::int32_t tn = -1;
  std::int32_t fn = -1;
  double auc = kUndefined;
  double loss = kUndefined;
  double threshold = kUndefined;
  Health health = Health::ok;

  [[nodiscard]] bool diverged() const { return tp < 0; }
  [[nodiscard]] double youden() const;
};

/// Computes the metrics in linear time, and reuses its buffers from one call to the next.
class BinaryScorer {
 public:
  /// `probabilities` are of class 1. One that is not from 0 to 1 means a diverged model.
  BinaryScore measure(std::span<const std::int32_t> labels, std::span<const float> probabilities,
                      float threshold = 0.5F);

 private:
  void sort_keys();

  std::vector<std::uint32_t> keys_;  ///< The probability's bits << 1 | label.
  std::vector<std::uint32_t> spare_;
};

/// status, n, tp, fp, tn, fn, accuracy, precision, recall, specificity, f1, youden, auc and loss.
std::vector<Column> binary_metric_columns(std::span<const BinaryScore> scores);

}  // namespace fedbench
