#include "tests/support/cuda_host/stand_in/device_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <ranges>
#include <utility>

#include "kernels/portable.hpp"
#include "tests/support/cuda_host/stand_in/refusal.hpp"

// clang-tidy is packaged without this header.
#ifdef __clang_analyzer__
#define ASAN_POISON_MEMORY_REGION(address, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes)
#else
#include <sanitizer/asan_interface.h>
#endif

namespace cuda_host {
namespace {

/// Also cudaMalloc's alignment.
constexpr std::size_t kRedZone = 256;

std::size_t with_red_zones(std::size_t bytes) {
  return fedbench::round_up(bytes, kRedZone) + 2 * kRedZone;
}

std::byte* map(int file, int protection) {
  void* memory = mmap(nullptr, kDeviceBytes, protection, MAP_SHARED | MAP_NORESERVE, file, 0);
  if (memory == MAP_FAILED) fault("device memory could not be mapped");
  return static_cast<std::byte*>(memory);
}

}  // namespace

void poison(std::span<std::byte> bytes) {
  if (!bytes.empty()) std::memset(bytes.data(), 0xFF, bytes.size());
}

DeviceMemory::DeviceMemory() {
  const int file = memfd_create("device memory", MFD_CLOEXEC);
  if (ftruncate(file, kDeviceBytes) != 0) fault("device memory could not be made");
  device_ = map(file, PROT_NONE);
  alias_ = map(file, PROT_READ | PROT_WRITE);
  close(file);
}

void* DeviceMemory::allocate(std::size_t bytes, int gpu) {
  const std::size_t room = with_red_zones(bytes);
  std::size_t start = 0;
  for (const auto& [offset, taken] : std::ranges::reverse_view(allocations_)) {
    if (start + room <= offset - kRedZone) break;
    start = offset - kRedZone + with_red_zones(taken.bytes);
  }
  require(bytes < kDeviceBytes && start + room <= kDeviceBytes, cudaErrorMemoryAllocation,
          "out of memory");
  allocations_[start + kRedZone] = {bytes, gpu};
  poison({alias_ + start, room});
  ASAN_POISON_MEMORY_REGION(device_ + start, room);
  ASAN_UNPOISON_MEMORY_REGION(device_ + start + kRedZone, bytes);
  return device_ + start + kRedZone;
}

void DeviceMemory::release(void* memory) {
  const auto found = contains(memory) ? allocations_.find(static_cast<std::byte*>(memory) - device_)
                                      : allocations_.end();
  require(found != allocations_.end(), cudaErrorInvalidValue, "not a device allocation");
  ASAN_POISON_MEMORY_REGION(memory, found->second.bytes);
  allocations_.erase(found);
}

bool DeviceMemory::contains(const void* address) const {
  return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(device_) <
         kDeviceBytes;
}

std::span<std::byte> DeviceMemory::reach(const void* address, std::size_t bytes, int gpu) const {
  require(contains(address), cudaErrorIllegalAddress, "a host pointer where a device's belongs");
  const std::size_t offset = static_cast<const std::byte*>(address) - device_;
  const auto found = allocations_.lower_bound(offset);
  require(found != allocations_.end() && offset + bytes <= found->first + found->second.bytes,
          cudaErrorIllegalAddress, "memory that is freed, or past the end of its allocation");
  require(found->second.gpu == gpu, cudaErrorIllegalAddress, "another GPU's memory");
  return {alias_ + offset, bytes};
}

void DeviceMemory::let_kernels_in(bool in) {
  if (std::exchange(open_, in) == in) return;
  if (mprotect(device_, kDeviceBytes, in ? PROT_READ | PROT_WRITE : PROT_NONE) != 0) {
    fault("device memory could not be protected");
  }
}

DeviceMemory& device_memory() {
  static auto* const memory = new DeviceMemory;  // Buffers may be freed while the process exits.
  return *memory;
}

}  // namespace cuda_host
