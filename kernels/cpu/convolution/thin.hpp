// Convolutions with too few channels to fill a vector, such as LeNet's. Each lane has an image.
#pragma once

#include "kernels/ops.hpp"

namespace fedbench::cpu {

/// Whether these kernels take the shape: 5x5, unpadded, with up to 8 channels and 16 filters. The
/// batch has no part in it, so that an image's result does not depend on its batch.
bool is_thin(const ConvolutionShape& shape);

void run_thin(const op::Convolution& op);
void run_thin(const op::ConvolutionInputGradient& op);
void run_thin(const op::ConvolutionWeightGradient& op);

}  // namespace fedbench::cpu
