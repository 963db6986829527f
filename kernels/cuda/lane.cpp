#include "kernels/cuda/lane.hpp"

#include "kernels/cuda/check.hpp"

namespace fedbench::cuda {
namespace {

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  return stream;
}

}  // namespace

Lane::Lane(Device& device, const StreamOptions& options)
    : stream_(new_stream()),
      partials_(device.allocate(sizeof(float) * kReductionBlocks * kPartialsPerBlock)),
      arrivals_(device.allocate(sizeof(unsigned) * kReductionBlocks)),
      resources_(device),
      cublas_(device, stream(), options.precision),
      cudnn_(device, stream(), options),
      variants_(options.kernels) {
  check(cudaMemsetAsync(arrivals_.as(), 0, arrivals_.bytes(), stream()), "cudaMemsetAsync");
}

Lane::~Lane() { static_cast<void>(cudaStreamSynchronize(stream())); }

void Lane::run(const Op& op) {
  const Queue queue{stream(), partials_.as<float>(), arrivals_.as<unsigned>()};
  if (variants_.run(queue, op)) return;
  std::visit(
      [&](const auto& typed) {
        if constexpr (requires { cudnn_.run(typed); }) {
          is_pointwise(typed.shape) ? cublas_.run(typed) : cudnn_.run(typed);
        } else if constexpr (requires { cublas_.run(typed); }) {
          cublas_.run(typed);
        } else if constexpr (requires { cuda::run(queue, resources_, typed); }) {
          cuda::run(queue, resources_, typed);
        } else {
          cuda::run(queue, typed);
        }
      },
      op);
}

}  // namespace fedbench::cuda
