// A batch norm or a bias as a per-channel affine map, which other kernels can fuse.
#pragma once

#include <vector>

#include "kernels/formulas.hpp"

namespace fedbench::cpu {

/// y = activation((x - mean) * scale + beta + addend). The arrays are padded by one vector past the
/// last channel.
struct ChannelMap {
  ChannelMap(int channels, const op::NormTerms& terms, Activation activation);
  /// Adds only `bias`, which may be null.
  ChannelMap(int channels, const float* bias, Activation activation);

  std::vector<float> mean;
  std::vector<float> scale;
  std::vector<float> beta;
  Bounds bounds;
};

}  // namespace fedbench::cpu
