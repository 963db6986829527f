#include "kernels/cuda/memory_pool.hpp"

#include <fmt/format.h>

#include <cstdint>
#include <limits>

namespace fedbench::cuda {
namespace {

cudaStream_t create_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  return stream;
}

}  // namespace

MemoryPool::MemoryPool(int ordinal)
    : ordinal_(ordinal),
      allocating_(create_stream()),
      releasing_(create_stream()),
      last_use_(new_event()) {
  int supported = 0;
  check(cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, ordinal),
        "cudaDeviceGetAttribute");
  pooled_ = supported != 0;
  if (!pooled_) return;
  // By default a pool returns its free memory to the driver at every synchronisation.
  cudaMemPool_t pool = nullptr;
  std::uint64_t keep_all = std::numeric_limits<std::uint64_t>::max();
  check(cudaDeviceGetDefaultMemPool(&pool, ordinal), "cudaDeviceGetDefaultMemPool");
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all),
        "cudaMemPoolSetAttribute");
}

Buffer MemoryPool::allocate(std::size_t bytes) {
  if (bytes == 0) return {};
  use_gpu(ordinal_);
  void* memory = nullptr;
  check(pooled_ ? cudaMallocAsync(&memory, bytes, allocating_.get()) : cudaMalloc(&memory, bytes),
        fmt::format("allocating {} bytes of GPU memory", bytes).c_str());
  Buffer buffer({memory, [pool = shared_from_this()](void* unused) { pool->release(unused); }},
                bytes);
  // Only allocations use this stream, so this waits only if the pool reuses memory that is busy.
  check(cudaStreamSynchronize(allocating_.get()), "cudaStreamSynchronize");
  return buffer;
}

/// Frees memory after the work queued on every stream, and ignores failures. The lock is needed
/// because an event recorded on a stream during its capture would become part of the graph.
void MemoryPool::release(void* memory) noexcept {
  const auto lock = exclude_captures();
  static_cast<void>(cudaSetDevice(ordinal_));
  if (!pooled_) return static_cast<void>(cudaFree(memory));
  for (cudaStream_t stream : streams_) {
    static_cast<void>(cudaEventRecord(last_use_.get(), stream));
    static_cast<void>(cudaStreamWaitEvent(releasing_.get(), last_use_.get(), 0));
  }
  static_cast<void>(cudaFreeAsync(memory, releasing_.get()));
}

SharedStream MemoryPool::new_stream() {
  SharedStream stream(create_stream(), [pool = shared_from_this()](cudaStream_t unused) {
    static_cast<void>(cudaStreamSynchronize(unused));
    const auto lock = exclude_captures();
    std::erase(pool->streams_, unused);
    static_cast<void>(cudaStreamDestroy(unused));
  });
  const auto lock = exclude_captures();
  streams_.push_back(stream.get());
  return stream;
}

}  // namespace fedbench::cuda
