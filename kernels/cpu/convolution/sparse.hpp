// The gradients of a 3x3 convolution whose dy is mostly zeros: only the others are multiplied.
#pragma once

#include "kernels/ops.hpp"

namespace fedbench::cpu {

/// Whether it applies, and beats the other methods even where a quarter of dy is not zero.
bool sparse_pays(const ConvolutionShape& shape);

void run_sparse(const op::ConvolutionInputGradient& op);
void run_sparse(const op::ConvolutionWeightGradient& op);

}  // namespace fedbench::cpu
