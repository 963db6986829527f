#pragma once

#include <memory>

#include "kernels/device.hpp"

namespace fedbench {

/// oneDNN for convolutions and matrix products, Highway for everything else. float32 only.
std::unique_ptr<Device> open_cpu_device(const KernelChoice& kernels = {});

}  // namespace fedbench
