// Picks a back end at run time.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "kernels/device.hpp"

namespace fedbench {

struct ChosenDevice {
  std::unique_ptr<Device> device;
  std::string reason;  ///< Why this one, such as "no GPU: ...".
};

/// `request` is "auto", "cpu" or "cuda". A rank takes GPU local_rank % (the number that it sees).
/// Throws InputError for another word, or for "cuda" without a GPU; and UnusableGpu, even for
/// "auto", if there is a GPU that cannot be used. `kernels` is the default choice for all the
/// device's streams, which a stream's options override op by op.
ChosenDevice choose_device(std::string_view request, int local_rank = 0,
                           const KernelChoice& kernels = {});

/// For a description of the machine: the first GPU, or no device and the reason.
ChosenDevice gpu_if_usable();

/// The CUDA module's kernel variants, with or without a GPU. Throws as module_function does.
VariantNames cuda_variants();

/// The shared libraries that link NVIDIA's. NCCL's is separate, so that a GPU can run without it.
enum class Module : std::uint8_t { cuda, nccl };

/// The address of a function that a module exports. Throws InputError if the module, or a library
/// that it needs, cannot be loaded.
void* module_function(Module module, const char* name);

}  // namespace fedbench
