// The gradients of a 3x3 convolution whose dy is mostly zeros, which these kernels skip.
#pragma once

#include "kernels/ops.hpp"

namespace fedbench::cpu {

/// Whether these kernels support `shape`, and beat the dense ones even if a quarter of dy is not 0.
bool sparse_pays(const ConvolutionShape& shape);

void run_sparse(const op::ConvolutionInputGradient& op);
void run_sparse(const op::ConvolutionWeightGradient& op);

}  // namespace fedbench::cpu
