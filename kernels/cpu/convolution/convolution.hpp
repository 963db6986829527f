// Convolutions of one group, with the channelwise work before and after them done on the way.
#pragma once

#include "kernels/cpu/channel_map.hpp"
#include "kernels/cpu/kernels.hpp"

namespace fedbench::cpu {

/// What a convolution reads. A map, or a view that is not packed, needs `is_pointwise`.
struct Source {
  View view;
  const ChannelMap* map = nullptr;
};

inline Source packed_source(const void* values, const Shape& shape) {
  return {{const_cast<void*>(values), shape.channels}};
}

/// Where sums go: added to what is there if `accumulate`, and then through the map, if any.
struct Target {
  View view;
  bool accumulate = false;
  const ChannelMap* map = nullptr;
  View addend;  ///< The map's. It must not overlap `view`.
};

/// Whether each pixel's result depends on that pixel alone.
inline bool is_pointwise(const Window& window) { return window == Window{}; }

/// Threads share out the images, so only a weight gradient's bits depend on their number.
void convolve(const ConvolutionShape& shape, Source x, const float* weights, Target y, int threads);
/// It reads `x` in place of the op's own.
void weight_gradient(const op::ConvolutionWeightGradient& op, Source x, int threads);

}  // namespace fedbench::cpu
