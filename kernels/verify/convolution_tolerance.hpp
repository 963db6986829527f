#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/device.hpp"

namespace fedbench {

/// The tolerance for a sum of `terms` products. fp32's leaves room for Winograd and FFT algorithms,
/// but not for TF32. Under bf16 a library may round a partial sum as well as the result.
inline double convolution_tolerance(Precision precision, double terms = 1) {
  constexpr double kLongSum = 200'000;  // Beyond it, the error grows as sqrt(terms).
  const double of_float32 = 1e-4 * std::sqrt(std::max(1.0, terms / kLongSum));
  if (precision == Precision::fp32) return of_float32;
  return std::max(of_float32, precision == Precision::tf32 ? 5e-3 : 0x1p-6);
}

}  // namespace fedbench
