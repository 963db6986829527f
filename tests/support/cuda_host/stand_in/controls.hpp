// What a test may change about the stand-in. A whole program also reads CUDA_HOST_GPUS, the number
// of GPUs, and CUDA_HOST_PROFILE, a file for its NVTX ranges.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <set>
#include <string_view>

namespace cuda_host {

/// Two opposite schedules, both of which CUDA allows. `forward` runs blocks and threads from the
/// first, and a stream that another waits for as late as it can, which exposes a missing join.
/// `backward` runs them from the last, and that stream as early as it can: a missing fork.
enum class Order : std::uint8_t { forward, backward };
inline Order order = Order::forward;

/// The most dynamic shared memory that a block may be allowed: at first an H100's.
inline constexpr int kHopperSharedBytes = 227 << 10;
inline int most_shared_bytes = kHopperSharedBytes;

/// Barriers go by their line in the source. The removed one does nothing.
inline std::set<int> barriers_met;
inline int removed_barrier = 0;

inline constexpr int kHopperMultiprocessors = 132;
inline int multiprocessors = kHopperMultiprocessors;

inline bool has_memory_pools = true;
/// Called once a capture has begun, on its thread.
inline std::function<void()> on_capture;

/// What has happened so far.
inline int device_waits = 0;  ///< Calls that waited for all the device's streams.
inline int plans_made = 0;    ///< cuDNN's execution plans.

/// What the host has asked of the GPU. A program writes these as JSON, when it exits, to the file
/// that CUDA_HOST_COUNTS names.
struct Counts {
  std::int64_t waits = 0;     ///< Calls that block until a stream or the device is idle.
  std::int64_t launches = 0;  ///< Graphs, and kernels, fills and device copies outside a graph.
  std::int64_t kernels = 0;   ///< Our own kernels that have run, in a graph or not.
  std::int64_t uploads = 0;
  std::int64_t uploaded_bytes = 0;
  std::int64_t downloads = 0;
  std::int64_t downloaded_bytes = 0;
};
inline Counts counts;

/// The results of cuDNN and cuBLAS are a tenth too large where they have at least so many values.
inline std::size_t wrong_from_size = SIZE_MAX;

/// For a whole program, CUDA_HOST_FAULT names one thing that is wrong with the machine: volta, mig,
/// nccl_has_no_id, nccl_fails_on_rank_1 or nccl_connection_hangs.
inline bool has_fault(std::string_view name) {
  const char* fault = std::getenv("CUDA_HOST_FAULT");
  return fault != nullptr && name == fault;
}

}  // namespace cuda_host
