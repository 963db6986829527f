#include <cublas_v2.h>
#include <cuda_profiler_api.h>
#include <cudnn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/utsname.h>

#include <span>
#include <stdexcept>

#include "core/error.hpp"
#include "kernels/cuda/check.hpp"
#include "kernels/cuda/cuda_stream.hpp"
#include "kernels/cuda/gpu_resources.hpp"
#include "kernels/cuda/module.hpp"
#include "kernels/cuda/variant.hpp"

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
    throw UnusableGpu(fmt::format(
        "the {} has compute capability {}.{}, and fedbench needs 8.0 or later, as an A100 has",
        gpu.name, gpu.major, gpu.minor));
  }
  utsname host{};
  uname(&host);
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
          .variants = Variant::names(),
          .card = fmt::format("{} {:04x}:{:02x}:{:02x}", host.nodename, gpu.pciDomainID,
                              gpu.pciBusID, gpu.pciDeviceID)};
}

/// CUDA gives the same error for an old driver and for none; only the version tells them apart.
std::string why_no_gpu(cudaError_t status) {
  int driver = 0;
  static_cast<void>(cudaDriverGetVersion(&driver));
  if (status != cudaErrorInsufficientDriver) {
    return fmt::format("CUDA finds none that it can use ({})", cudaGetErrorString(status));
  }
  if (driver == 0) return "CUDA finds no NVIDIA driver";
  return fmt::format(
      "the driver is for CUDA {0} and this build needs one for CUDA {1}: update the driver, or "
      "build "
      "fedbench with a CUDA toolkit of version {2} (12 is the least)",
      cuda_version(cudaDriverGetVersion), CUDART_VERSION / 1000, driver / 1000);
}

class CudaDevice final : public Device {
 public:
  CudaDevice(int ordinal, KernelChoice kernels)
      : info_(describe(ordinal)), kernels_(std::move(kernels)), gpu_{ordinal} {
    info_.ordinal = ordinal;
    use_gpu(ordinal);
    // Each job has a thread that waits for the GPU, so waiting must sleep and not spin.
    check(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync), "cudaSetDeviceFlags");
    gpu_.memory = std::make_shared<MemoryPool>(ordinal);
  }

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }

  Buffer allocate(std::size_t bytes) override { return gpu_.memory->allocate(bytes); }
  Buffer allocate_host(std::size_t bytes) override {
    if (bytes == 0) return {};
    use_gpu(gpu_.ordinal);
    void* memory = nullptr;
    check(cudaMallocHost(&memory, bytes),
          fmt::format("allocating {} bytes of pinned memory", bytes).c_str());
    return {{memory, Destroy<cudaFreeHost>()}, bytes};
  }

  void wait_for(void* stream) override {
    use_gpu(gpu_.ordinal);
    check(cudaStreamSynchronize(static_cast<cudaStream_t>(stream)), "cudaStreamSynchronize");
  }

  void push_range(const char* name) override { nvtxRangePushA(name); }
  void pop_range() override { nvtxRangePop(); }
  void start_profiler() override {
    use_gpu(gpu_.ordinal);
    check(cudaProfilerStart(), "cudaProfilerStart");
  }
  void stop_profiler() override {
    use_gpu(gpu_.ordinal);
    check(cudaProfilerStop(), "cudaProfilerStop");
  }

 private:
  std::unique_ptr<Stream> make_stream(const StreamOptions& options) override {
    return std::make_unique<CudaStream>(*this, gpu_, with_kernels(options, kernels_));
  }

  DeviceInfo info_;
  KernelChoice kernels_;
  GpuResources gpu_;
};

}  // namespace
}  // namespace fedbench::cuda

fedbench::Device* fedbench_open_cuda(int local_rank, const fedbench::KernelChoice& kernels) {
  int count = 0;  // A failed call leaves it unwritten.
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) {
    throw fedbench::InputError(fedbench::cuda::why_no_gpu(status));
  }
  return new fedbench::cuda::CudaDevice(local_rank % count, kernels);
}

void fedbench_cuda_variants(fedbench::VariantNames& names) {
  names = fedbench::cuda::Variant::names();
}
