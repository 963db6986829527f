#pragma once

#include "kernels/device.hpp"

namespace fedbench::score {

/// Checks the three passes of a float32 convolution without groups, at a size that the reference
/// would take too long over. A convolution is linear, so its results summed over their channels are
/// those of one with a single channel there, which the reference does quickly. Every value counts
/// in one such sum. Throws CheckFailed.
void check_by_channel_sums(const ConvolutionShape& shape, Stream& stream);

}  // namespace fedbench::score
