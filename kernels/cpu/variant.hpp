// All that a file in variants/ needs: the registry, and the built-in kernels to call.
#pragma once

#include "kernels/cpu/kernels.hpp"
#include "kernels/variants.hpp"

namespace fedbench::cpu {

/// Registers a function `void(const op::Name&)`, which many threads may call at once.
using Variant = BasicVariant<>;

}  // namespace fedbench::cpu
