#include <cublas_v2.h>
#include <cuda_profiler_api.h>
#include <cudnn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nvtx3/nvToolsExt.h>

#include <span>
#include <stdexcept>

#include "kernels/cuda/check.hpp"
#include "kernels/cuda/cuda_stream.hpp"
#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/module.hpp"
#include "kernels/cuda/variant.hpp"
#include "kernels/error.hpp"

namespace fedbench::cuda {
namespace {

std::string cuda_version(cudaError_t (*query)(int*)) {
  int version = 0;
  check(query(&version), "asking for CUDA's version");
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

template <class Query>
std::string library_version(Query query) {
  const auto part = [&](libraryPropertyType property) {
    int value = 0;
    query(property, &value);
    return value;
  };
  return fmt::format("{}.{}.{}", part(MAJOR_VERSION), part(MINOR_VERSION), part(PATCH_LEVEL));
}

DeviceInfo describe(int ordinal) {
  cudaDeviceProp gpu{};
  check(cudaGetDeviceProperties(&gpu, ordinal), "cudaGetDeviceProperties");
  if (gpu.major < 8) {
    throw InputError(fmt::format("the {} has compute capability {}.{}, and 8.0 is the least",
                                 gpu.name, gpu.major, gpu.minor));
  }
  const std::span uuid(reinterpret_cast<const unsigned char*>(gpu.uuid.bytes),
                       sizeof gpu.uuid.bytes);
  return {.kind = DeviceKind::cuda,
          .model = gpu.name,
          .uuid = fmt::format("{:02x}", fmt::join(uuid, "")),
          .memory_bytes = gpu.totalGlobalMem,
          .precisions = {Precision::fp32, Precision::tf32, Precision::bf16},
          .libraries = {{"CUDA driver", cuda_version(cudaDriverGetVersion)},
                        {"CUDA runtime", cuda_version(cudaRuntimeGetVersion)},
                        {"cuBLAS", library_version(cublasGetProperty)},
                        {"cuDNN", library_version(cudnnGetProperty)}},
          .cache_bytes = static_cast<std::size_t>(gpu.l2CacheSize),
          .variants = Variant::names()};
}

class CudaDevice final : public Device {
 public:
  CudaDevice(int ordinal, KernelChoice kernels)
      : ordinal_(ordinal), info_(describe(ordinal)), kernels_(std::move(kernels)) {
    use_gpu(ordinal_);
    // A thread that waits for the GPU sleeps: each job has one.
    check(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync), "cudaSetDeviceFlags");
  }

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }

  Buffer allocate(std::size_t bytes) override {
    return acquire(bytes, "GPU", cudaFree,
                   [&](void** memory) { return cudaMalloc(memory, bytes); });
  }
  Buffer allocate_host(std::size_t bytes) override {
    return acquire(bytes, "pinned", cudaFreeHost,
                   [&](void** memory) { return cudaMallocHost(memory, bytes); });
  }

  void push_range(const char* name) override { nvtxRangePushA(name); }
  void pop_range() override { nvtxRangePop(); }
  void start_profiler() override {
    use_gpu(ordinal_);
    check(cudaProfilerStart(), "cudaProfilerStart");
  }
  void stop_profiler() override {
    use_gpu(ordinal_);
    check(cudaProfilerStop(), "cudaProfilerStop");
  }

 private:
  template <class Allocate>
  Buffer acquire(std::size_t bytes, const char* kind, cudaError_t (*release)(void*), Allocate get) {
    if (bytes == 0) return {};
    use_gpu(ordinal_);
    void* memory = nullptr;
    check(get(&memory), fmt::format("allocating {} bytes of {} memory", bytes, kind).c_str());
    const auto free = [release, ordinal = ordinal_](void* unused) {
      const auto lock = exclude_captures();
      static_cast<void>(cudaSetDevice(ordinal));
      static_cast<void>(release(unused));
    };
    return {{memory, free}, bytes};
  }

  std::unique_ptr<Stream> make_stream(const StreamOptions& options) override {
    return std::make_unique<CudaStream>(*this, ordinal_, with_kernels(options, kernels_));
  }

  int ordinal_;
  DeviceInfo info_;
  KernelChoice kernels_;
};

}  // namespace
}  // namespace fedbench::cuda

fedbench::Device* fedbench_open_cuda(int local_rank, const fedbench::KernelChoice& kernels) {
  int count = 0;  // A failed call leaves it unwritten.
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) {
    throw fedbench::InputError(fmt::format("CUDA finds none ({})", cudaGetErrorString(status)));
  }
  return new fedbench::cuda::CudaDevice(local_rank % count, kernels);
}

void fedbench_cuda_variants(fedbench::VariantNames& names) {
  names = fedbench::cuda::Variant::names();
}
