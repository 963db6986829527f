// cuDNN and cuBLAS choose their kernels by shape, so small cases say little about those of a run.
// This checks each convolution at its real shape, in milliseconds.
#pragma once

#include <functional>
#include <mutex>
#include <set>

#include "kernels/cuda/convolution_call.hpp"

namespace fedbench::cuda {

/// One for each GPU.
class ConvolutionChecks {
 public:
  /// Unless the problem has passed before: has `run` queue it on `stream` with seeded operands, and
  /// compares a sample of its results with sums in double precision. Throws CheckFailed.
  void require(const Problem& problem, Stream& stream, const std::function<void(const Op&)>& run);

 private:
  bool has_passed(const Problem& problem);

  std::mutex checking_;  ///< Held through a check, whose operands may be large.
  std::mutex mutex_;     ///< Of `passed_`.
  std::set<Problem> passed_;
};

}  // namespace fedbench::cuda
