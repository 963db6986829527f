// The entry points of the module that is loaded at run time. It names no type of NVIDIA's.
#pragma once

#include "kernels/device.hpp"

/// Returns a new device that the caller owns. Throws UnusableGpu for a GPU that is too old, and
/// InputError where CUDA finds none.
extern "C" fedbench::Device* fedbench_open_cuda(int local_rank,
                                                const fedbench::KernelChoice& kernels = {});

/// Lists the module's kernel variants. It needs no GPU.
extern "C" void fedbench_cuda_variants(fedbench::VariantNames& names);
