// All that a file in variants/ needs: the registry, and the built-in kernels to call.
#pragma once

#include "kernels/cuda/kernels.hpp"
#include "kernels/variants.hpp"

namespace fedbench::cuda {

/// Registers a function `void(const Queue&, const op::Name&)`. It may be captured in a CUDA graph,
/// so it must only queue work on the queue's stream, and neither allocate nor wait.
using Variant = BasicVariant<Queue>;

}  // namespace fedbench::cuda
