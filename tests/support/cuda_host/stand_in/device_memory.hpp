// One file of memory, mapped twice. Device pointers point into the first mapping, which can be
// touched only while a kernel runs. Copies and the libraries go through the second.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>

namespace cuda_host {

inline constexpr std::size_t kDeviceBytes = std::size_t{8} << 30;

/// The calling thread's, as cudaSetDevice left it.
inline thread_local int current_gpu = 0;

/// A NaN in every floating-point type.
void poison(std::span<std::byte> bytes);

class DeviceMemory {
 public:
  DeviceMemory();

  /// Poisoned, and between red zones that AddressSanitizer knows of.
  void* allocate(std::size_t bytes, int gpu);
  void release(void* memory);

  [[nodiscard]] bool contains(const void* address) const;
  /// The bytes behind a device pointer. Refuses unless they lie in one live allocation of `gpu`.
  [[nodiscard]] std::span<std::byte> reach(const void* address, std::size_t bytes, int gpu) const;

  void let_kernels_in(bool in);

 private:
  struct Allocation {
    std::size_t bytes;
    int gpu;
  };

  std::byte* device_;
  std::byte* alias_;
  bool open_ = false;
  std::map<std::size_t, Allocation, std::greater<>> allocations_;  ///< By falling offset.
};

DeviceMemory& device_memory();

}  // namespace cuda_host
