#pragma once

#include <memory>

#include "kernels/device.hpp"

namespace fedbench {

/// Our Highway kernels, and oneDNN for dense layers and grouped convolutions. float32 only.
std::unique_ptr<Device> open_cpu_device(const KernelChoice& kernels = {});

}  // namespace fedbench
