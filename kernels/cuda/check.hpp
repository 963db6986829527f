#pragma once

#include <cuda_runtime.h>

namespace fedbench::cuda {

/// Throws, naming `call`, unless it succeeded.
void check(cudaError_t status, const char* call);

/// The current GPU is per thread, so every entry point of the module calls this first.
inline void use_gpu(int ordinal) { check(cudaSetDevice(ordinal), "cudaSetDevice"); }

}  // namespace fedbench::cuda
