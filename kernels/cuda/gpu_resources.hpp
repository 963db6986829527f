#pragma once

#include <memory>

#include "kernels/cuda/convolution_check.hpp"
#include "kernels/cuda/cudnn.hpp"
#include "kernels/cuda/memory_pool.hpp"

namespace fedbench::cuda {

/// What all the streams of one GPU share.
struct GpuResources {
  int ordinal;
  std::shared_ptr<MemoryPool> memory;
  PlanCache plans;
  ConvolutionChecks checks;
};

}  // namespace fedbench::cuda
