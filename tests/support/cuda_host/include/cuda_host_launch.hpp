// What nvcc gives a kernel, so that a host compiler can build it as written.
#pragma once

#include <cuda_runtime.h>
#include <math.h>

#include <concepts>
#include <cstring>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

#include "kernels/server_ops.hpp"

#define __global__
#define __device__
#define __launch_bounds__(...)
#define __grid_constant__
// One block runs at a time, in the whole process.
#define __shared__ static

inline dim3 threadIdx;
inline dim3 blockIdx;
inline dim3 blockDim;
inline dim3 gridDim;

/// Every thread of the block must reach the same call.
void __syncthreads(int line = __builtin_LINE());
/// Every lane of the warp must reach the same call, with the full mask.
float __shfl_xor_sync(unsigned mask, float value, int lane_mask, int line = __builtin_LINE());

// Threads give way only at the two calls above, so memory is always in order.
inline void __threadfence() {}
template <std::unsigned_integral T>
T atomicMax(T* target, T value) {
  return std::exchange(*target, std::max(*target, value));
}
template <class T>
T atomicAdd(T* target, T value) {
  return std::exchange(*target, *target + value);
}

inline float rsqrtf(float value) { return 1 / sqrtf(value); }
inline float __fdividef(float a, float b) { return a / b; }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline long long __double2ll_rn(double value) { return llrint(value); }

namespace cuda_host {

#if __has_builtin(__builtin_clear_padding)
inline constexpr bool kChecksArguments = true;

/// Adds each word of a kernel's argument that might be a pointer. Padding may hold a stale one.
template <class T>
void add_words(T argument, std::vector<const void*>& words) {
  if constexpr (alignof(T) >= alignof(void*)) {
    __builtin_clear_padding(&argument);
    words.resize(words.size() + sizeof(T) / sizeof(void*));
    std::memcpy(static_cast<void*>(&*(words.end() - sizeof(T) / sizeof(void*))), &argument,
                sizeof(T));
  }
}
#else
inline constexpr bool kChecksArguments = false;

template <class T>
void add_words(T, std::vector<const void*>&) {}
#endif

/// GCC 12 clears the wrong bytes as padding after an array of more than 64 bytes, so an argument
/// that has one lists its pointers here.
inline void add_words(const fedbench::op::EncodeUpdate& op, std::vector<const void*>& words) {
  words.insert(words.end(), {op.base, op.sum, op.diverged});
  for (const fedbench::Contribution& client : op.clients) words.push_back(client.weights);
}

/// The running block's, which starts as NaN.
inline float* dynamic_shared = nullptr;

struct Configuration {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;
  bool cooperative = false;
};

/// Blocks run one at a time, so a cooperative kernel's grid runs twice: up to its barrier, and on.
inline bool past_grid_barrier = false;

/// A refusal is left for cudaGetLastError.
void queue_kernel(AnyKernel kernel, Configuration configuration, cudaStream_t stream,
                  std::vector<const void*> words, const std::function<void()>& thread);

template <class... Parameters>
void launch(void (*kernel)(Parameters...), Configuration configuration, cudaStream_t stream,
            const std::type_identity_t<Parameters>&... arguments) {
  static_assert((0 + ... + sizeof(Parameters)) <= 4096, "too many bytes of kernel arguments");
  static_assert((std::is_trivially_copyable_v<Parameters> && ...));
  std::vector<const void*> words;
  (add_words(arguments, words), ...);
  queue_kernel(reinterpret_cast<AnyKernel>(kernel), configuration, stream, std::move(words),
               [=] { kernel(arguments...); });
}

}  // namespace cuda_host
