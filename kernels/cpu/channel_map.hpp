// What a batch norm or a bias does to each channel, for the kernels that apply it on their way.
#pragma once

#include <vector>

#include "kernels/formulas.hpp"

namespace fedbench::cpu {

/// activation((x - mean) * scale + beta + addend). The arrays run on for a vector past the last
/// channel.
struct ChannelMap {
  /// A batch norm.
  ChannelMap(int channels, const op::NormTerms& terms, Activation activation);
  /// A bias, which may be null.
  ChannelMap(int channels, const float* bias, Activation activation);

  std::vector<float> mean;
  std::vector<float> scale;
  std::vector<float> beta;
  Bounds bounds;
};

}  // namespace fedbench::cpu
