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

/// `request` is "auto", "cpu" or "cuda". A rank takes GPU number `local_rank` modulo those it sees.
/// Throws InputError for another word and for "cuda" where there is no GPU, and UnusableGpu, for
/// "auto" too, where there is one that cannot be used.
/// `kernels` hold on every stream of the device whose own options do not choose for that op.
ChosenDevice choose_device(std::string_view request, int local_rank = 0,
                           const KernelChoice& kernels = {});

/// For a description of the machine: the first GPU, or no device and the reason.
ChosenDevice gpu_if_usable();

/// Those of the CUDA module, with or without a GPU. Throws as module_function does.
VariantNames cuda_variants();

/// The parts that need NVIDIA's libraries. NCCL's is apart, so that a GPU can do without it.
enum class Module : std::uint8_t { cuda, nccl };

/// The address of a function that a module exports. Throws InputError if the module, or a library
/// that it needs, cannot be loaded.
void* module_function(Module module, const char* name);

}  // namespace fedbench
