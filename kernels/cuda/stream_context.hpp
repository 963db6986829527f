#pragma once

#include "kernels/cuda/cublas.hpp"
#include "kernels/cuda/gpu_resources.hpp"
#include "kernels/cuda/variant.hpp"

namespace fedbench::cuda {

/// One CUDA stream, with the handles and scratch memory that no other may share.
class StreamContext {
 public:
  StreamContext(Device& device, GpuResources& gpu, const StreamOptions& options);
  ~StreamContext();

  void run(const Op& op);
  [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }
  [[nodiscard]] const Buffer& workspace() const { return cudnn_.workspace(); }

 private:
  void convolve(const Queue& queue, ConvolutionCall call);

  StreamOptions options_;
  SharedStream stream_;
  Buffer partials_;
  Buffer arrivals_;
  BlockResources resources_;
  Cublas cublas_;
  Cudnn cudnn_;
  Variant::Chosen variants_;
};

}  // namespace fedbench::cuda
