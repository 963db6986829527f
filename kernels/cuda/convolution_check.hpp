// cuDNN and cuBLAS choose their kernels by shape, so small cases say little about those of a run.
// This checks each convolution at its real shape, in milliseconds.
#pragma once

#include <functional>
#include <mutex>
#include <set>

#include "kernels/cuda/convolution_call.hpp"

namespace fedbench::cuda {

/// Remembers which problems have passed on one GPU.
class ConvolutionChecks {
 public:
  /// Has `run` queue the problem on `stream` with seeded operands, unless it has passed before, and
  /// compares a sample of the results with sums in double precision. Throws CheckFailed.
  void require(const Problem& problem, Stream& stream, const std::function<void(const Op&)>& run);

 private:
  bool has_passed(const Problem& problem);

  std::mutex checking_;  ///< Held through a check, whose operands may be large.
  std::mutex mutex_;     ///< Guards `passed_`.
  std::set<Problem> passed_;
};

}  // namespace fedbench::cuda
