// Device arrays as cuDNN and cuBLAS read and write them.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "kernels/tensor.hpp"
#include "tests/support/cuda_host/stand_in/controls.hpp"
#include "tests/support/cuda_host/stand_in/device_memory.hpp"

namespace cuda_host {

struct DeviceArray {
  const void* data;
  std::size_t count;
  bool bfloat16;
  int gpu = current_gpu;

  /// Refuses unless all of it is device memory.
  [[nodiscard]] std::byte* reach() const {
    return device_memory().reach(data, count * (bfloat16 ? 2 : 4), gpu).data();
  }

  /// With `as_tf32`, cut to 10 bits of mantissa: the coarser of the two ways that hardware has.
  [[nodiscard]] std::vector<float> read(bool as_tf32) const {
    const std::byte* bytes = reach();
    std::vector<float> values(count);
    for (std::size_t i = 0; i < count; ++i) {
      const auto bits = std::bit_cast<std::uint32_t>(at(bytes, i));
      values[i] = std::bit_cast<float>(as_tf32 ? bits & ~0x1FFFU : bits);
    }
    return values;
  }

  /// value = alpha * sum + beta * value. Where beta is 0, the old value is not read.
  void blend(std::byte* bytes, std::size_t index, float alpha, double sum, float beta) const {
    if (count >= wrong_from_size) sum *= 1.1;
    const auto value = static_cast<float>(alpha * sum + (beta == 0 ? 0 : beta * at(bytes, index)));
    if (bfloat16) {
      reinterpret_cast<fedbench::Bfloat16*>(bytes)[index] = fedbench::to_bfloat16(value);
    } else {
      reinterpret_cast<float*>(bytes)[index] = value;
    }
  }

 private:
  [[nodiscard]] float at(const std::byte* bytes, std::size_t index) const {
    return bfloat16 ? fedbench::to_float(reinterpret_cast<const fedbench::Bfloat16*>(bytes)[index])
                    : reinterpret_cast<const float*>(bytes)[index];
  }
};

/// A library's scratch memory: it must be there, and keeps nothing. Only its start is poisoned.
struct Scratch {
  void* data = nullptr;
  std::size_t bytes = 0;
  int gpu = current_gpu;

  [[nodiscard]] std::span<std::byte> reach() const {
    return bytes == 0 ? std::span<std::byte>() : device_memory().reach(data, bytes, gpu);
  }
  void use() const { poison(reach().first(bytes < 4096 ? bytes : 4096)); }
};

}  // namespace cuda_host
