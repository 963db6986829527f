// Device memory from CUDA's stream-ordered pool, which keeps what is freed for the next allocation.
// cudaFree would wait for every job on the GPU.
#pragma once

#include <memory>
#include <vector>

#include "kernels/cuda/event.hpp"
#include "kernels/device.hpp"

namespace fedbench::cuda {

using SharedStream = std::shared_ptr<std::remove_pointer_t<cudaStream_t>>;

/// The buffers and streams that a pool hands out keep it alive.
class MemoryPool : public std::enable_shared_from_this<MemoryPool> {
 public:
  explicit MemoryPool(int ordinal);

  /// Any stream may use the buffer at once. It may be dropped while work on it is still queued.
  Buffer allocate(std::size_t bytes);
  /// Creates a stream that the pool tracks: freed memory is reused only after its queued work.
  SharedStream new_stream();

 private:
  void release(void* memory) noexcept;

  int ordinal_;
  bool pooled_ = false;  ///< Some virtual GPUs have no pools.
  Owned<cudaStream_t, cudaStreamDestroy> allocating_;
  Owned<cudaStream_t, cudaStreamDestroy> releasing_;
  Event last_use_;
  std::vector<cudaStream_t> streams_;  ///< Guarded by exclude_captures().
};

}  // namespace fedbench::cuda
