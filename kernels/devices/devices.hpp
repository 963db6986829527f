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
/// Throws InputError for another word, and for "cuda" where no GPU can be used.
/// `kernels` hold on every stream of the device whose own options do not choose for that op.
ChosenDevice choose_device(std::string_view request, int local_rank = 0,
                           const KernelChoice& kernels = {});

/// Those of the CUDA module, with or without a GPU. Throws as cuda_module_function does.
VariantNames cuda_variants();

/// The address of a function that the CUDA module exports, or null if it has none of that name.
/// Throws InputError if the module, or one of NVIDIA's libraries, cannot be loaded.
void* cuda_module_function(const char* name);

}  // namespace fedbench
