// Convolutions with a filter for each channel, and any window, such as EfficientNet's 5x5 and
// ConvNeXt's 7x7. oneDNN has no fast weight gradient for those.
#pragma once

#include "kernels/ops.hpp"

namespace fedbench::cpu {

inline bool is_by_plane(const ConvolutionShape& shape) {
  return shape.groups > 1 && shape.groups == shape.filters &&
         shape.groups == shape.input.channels && shape.window.pad_height < shape.window.height &&
         shape.window.pad_width < shape.window.width;
}

void run_planes(const op::Convolution& op);
void run_planes(const op::ConvolutionInputGradient& op);
void run_planes(const op::ConvolutionWeightGradient& op);

}  // namespace fedbench::cpu
