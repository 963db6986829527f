#include "kernels/cuda/cuda_stream.hpp"

#include <algorithm>
#include <utility>

#include "kernels/cuda/check.hpp"
#include "kernels/cuda/cuda_program.hpp"
#include "kernels/cuda/event.hpp"
#include "kernels/cuda/stream_context.hpp"

namespace fedbench::cuda {

CudaStream::CudaStream(Device& device, GpuResources& gpu, const StreamOptions& options)
    : Stream(device, options), gpu_(gpu) {
  use_gpu(gpu_.ordinal);
  main_ = std::make_unique<StreamContext>(device, gpu, options);
}

CudaStream::~CudaStream() { static_cast<void>(cudaSetDevice(gpu_.ordinal)); }

cudaStream_t CudaStream::native() const {
  use_gpu(gpu_.ordinal);
  return main_->stream();
}

void CudaStream::check_before_use(const Op& op) {
  if (!options().check_convolutions) return;
  if (const std::optional<ConvolutionCall> call = convolution_call(op, options())) {
    gpu_.checks.require(call->problem, *this, [this](const Op& trial) { main_->run(trial); });
  }
}

void CudaStream::run(const Op& op) {
  use_gpu(gpu_.ordinal);
  check_before_use(op);
  main_->run(op);
}

std::unique_ptr<Program> CudaStream::compile(std::vector<Step> steps) {
  use_gpu(gpu_.ordinal);
  for (const Step& step : steps) check_before_use(step.op);
  if (!side_ && std::ranges::any_of(steps, [](const Step& step) { return step.overlap > 0; })) {
    side_ = std::make_unique<StreamContext>(device(), gpu_, options());
  }
  return make_program(device(), gpu_.ordinal, *main_, side_.get(), std::move(steps),
                      options().cuda_graphs);
}

void CudaStream::transfer(void* target, const void* source, std::size_t bytes,
                          cudaMemcpyKind kind) const {
  if (bytes > 0) check(cudaMemcpyAsync(target, source, bytes, kind, native()), "cudaMemcpyAsync");
}

void CudaStream::upload(void* target, const void* host, std::size_t bytes) {
  transfer(target, host, bytes, cudaMemcpyHostToDevice);
  synchronise();  // The caller may reuse `host`, and a copy from pinned memory is asynchronous.
}

void CudaStream::download(void* host, const void* source, std::size_t bytes) {
  synchronise();  // A copy to pageable memory would wait inside the driver, and hold up other jobs.
  transfer(host, source, bytes, cudaMemcpyDeviceToHost);
  synchronise();
}

void CudaStream::copy(void* target, const void* source, std::size_t bytes) {
  transfer(target, source, bytes, cudaMemcpyDeviceToDevice);
}

void CudaStream::fill(void* target, std::uint8_t byte, std::size_t bytes) {
  if (bytes > 0) check(cudaMemsetAsync(target, byte, bytes, native()), "cudaMemsetAsync");
}

void CudaStream::synchronise() { check(cudaStreamSynchronize(native()), "cudaStreamSynchronize"); }

std::vector<double> CudaStream::time_each(std::size_t count,
                                          const std::function<void(std::size_t)>& queue) {
  use_gpu(gpu_.ordinal);
  std::vector<Event> marks(count + 1);
  for (Event& mark : marks) mark = new_event(cudaEventDefault);
  for (std::size_t index = 0; index <= count; ++index) {
    check(cudaEventRecord(marks[index].get(), native()), "cudaEventRecord");
    if (index < count) queue(index);
  }
  synchronise();
  std::vector<double> seconds(count);
  for (std::size_t index = 0; index < count; ++index) {
    seconds[index] = seconds_between(marks[index], marks[index + 1]);
  }
  return seconds;
}

}  // namespace fedbench::cuda
