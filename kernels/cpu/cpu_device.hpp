#pragma once

#include <memory>

#include "kernels/device.hpp"

namespace fedbench {

/// The CPU back end, in float32 only: our Highway kernels, and oneDNN for grouped convolutions.
std::unique_ptr<Device> open_cpu_device(const KernelChoice& kernels = {});

}  // namespace fedbench
