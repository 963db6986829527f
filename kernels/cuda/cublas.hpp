// Matrix products through cuBLAS.
#pragma once

#include <cublas_v2.h>

#include "kernels/cuda/convolution_call.hpp"
#include "kernels/cuda/handles.hpp"

namespace fedbench::cuda {

/// On NHWC tensors, a 1x1 convolution with stride 1 is a plain matrix product.
inline bool is_pointwise(const ConvolutionShape& shape) {
  return shape.window == Window{} && shape.groups == 1;
}

class Cublas {
 public:
  Cublas(Device& device, cudaStream_t stream);

  /// Multiplies in full float32, never in TF32.
  void run(const op::MatrixProduct& op);
  /// Runs a convolution whose shape is_pointwise.
  void run(const ConvolutionCall& call);

 private:
  struct Product;
  void multiply(const Product& product);

  Buffer workspace_;
  Owned<cublasHandle_t, cublasDestroy> handle_;
};

}  // namespace fedbench::cuda
