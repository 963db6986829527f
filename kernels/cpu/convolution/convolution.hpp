// Convolutions with groups == 1, which can fuse per-channel work on their input and their output.
#pragma once

#include "kernels/cpu/channel_map.hpp"
#include "kernels/cpu/kernels.hpp"

namespace fedbench::cpu {

/// A convolution's input. A map, or a strided view, is allowed only if the window is_pointwise.
struct Source {
  View view;
  const ChannelMap* map = nullptr;
};

inline Source packed_source(const void* values, const Shape& shape) {
  return {{const_cast<void*>(values), shape.channels}};
}

/// A convolution's output: view = map(sums + (accumulate ? view : 0)), where the map is optional.
struct Target {
  View view;
  bool accumulate = false;
  const ChannelMap* map = nullptr;
  View addend;  ///< Added inside the map. It must not overlap `view`.
};

/// Whether the window is 1x1, with stride 1 and no padding.
inline bool is_pointwise(const Window& window) { return window == Window{}; }

/// Threads split the batch, so only a weight gradient's bits depend on the number of threads.
void convolve(const ConvolutionShape& shape, Source x, const float* weights, Target y, int threads);
/// Runs the op with `x` in place of op.x.
void weight_gradient(const op::ConvolutionWeightGradient& op, Source x, int threads);

}  // namespace fedbench::cpu
