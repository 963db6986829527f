#pragma once

#include <cuda_runtime.h>

#include "kernels/cuda/check.hpp"
#include "kernels/cuda/handles.hpp"

namespace fedbench::cuda {

using Event = Owned<cudaEvent_t, cudaEventDestroy>;

inline Event new_event(unsigned flags = cudaEventDisableTiming) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "cudaEventCreateWithFlags");
  return Event(event);
}

/// Both events must have completed.
inline double seconds_between(const Event& start, const Event& end) {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "cudaEventElapsedTime");
  return milliseconds * 1e-3;
}

}  // namespace fedbench::cuda
