// The profiler's switch, declared for the host stand-in.
#pragma once

#include <cuda_runtime.h>

cudaError_t cudaProfilerStart();
cudaError_t cudaProfilerStop();
