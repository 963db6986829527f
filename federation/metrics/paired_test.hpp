// Student's t test on the differences between two methods that ran with the same seeds.
#pragma once

#include <span>

#include "federation/metrics/metrics.hpp"

namespace fedbench {

/// All but the mean are undefined for a single difference, and the p value if all are 0.
struct PairedTest {
  double mean = kUndefined;
  double low = kUndefined;  ///< The 95% interval.
  double high = kUndefined;
  double p_value = kUndefined;  ///< Two-sided.
};

PairedTest paired_test(std::span<const double> differences);

}  // namespace fedbench
