// The one place where kernels are launched, so that a host compiler can build them too.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/cuda/check.hpp"
#include "kernels/portable.hpp"

#ifdef __CUDACC__
#define FEDBENCH_UNROLL _Pragma("unroll")
#define FEDBENCH_PRAGMA(text) _Pragma(#text)
#define FEDBENCH_UNROLL_BY(count) FEDBENCH_PRAGMA(unroll count)
#else
#include "cuda_host_launch.hpp"
#define FEDBENCH_UNROLL
#define FEDBENCH_UNROLL_BY(count)
#endif

namespace fedbench::cuda {

inline constexpr int kBlockThreads = 256;

/// Launches a kernel with `shared_bytes` of shared memory per block, at dynamic_shared_floats().
template <class... Parameters, class... Arguments>
void launch_sharing(std::size_t shared_bytes, void (*kernel)(Parameters...), dim3 grid, dim3 block,
                    cudaStream_t stream, const Arguments&... arguments) {
#ifdef __CUDACC__
  kernel<<<grid, block, shared_bytes, stream>>>(arguments...);
#else
  cuda_host::launch(kernel, {grid, block, shared_bytes}, stream, arguments...);
#endif
  check(cudaGetLastError(), "a kernel launch");
}

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, cudaStream_t stream,
            const Arguments&... arguments) {
  launch_sharing(0, kernel, grid, block, stream, arguments...);
}

__device__ inline float* dynamic_shared_floats() {
#ifdef __CUDACC__
  extern __shared__ __align__(16) float shared_floats[];
  return shared_floats;
#else
  return cuda_host::dynamic_shared;
#endif
}

/// Launches at least `threads` threads, which find their work by thread_index().
template <class Operation>
void launch_flat(void (*kernel)(Operation), std::int64_t threads, cudaStream_t stream,
                 const Operation& op) {
  if (threads == 0) return;
  const auto blocks = static_cast<unsigned>(divide_up<std::int64_t>(threads, kBlockThreads));
  launch(kernel, dim3(blocks), dim3(kBlockThreads), stream, op);
}

__device__ inline std::int64_t thread_index() {
  return std::int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
}

}  // namespace fedbench::cuda
