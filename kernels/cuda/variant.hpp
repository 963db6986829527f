// All that a file in variants/ needs: the registry, and the built-in kernels to call.
#pragma once

#include "kernels/cuda/kernels.hpp"
#include "kernels/variants.hpp"

namespace fedbench::cuda {

/// Of a function `void(const Queue&, const op::Name&)`. It may be captured in a CUDA graph, so it
/// only queues work on the queue's stream: it neither allocates nor waits.
using Variant = BasicVariant<Queue>;

}  // namespace fedbench::cuda
