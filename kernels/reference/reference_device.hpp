#pragma once

#include <memory>

#include "kernels/device.hpp"

namespace fedbench {

/// The back end used only to check the others: each op's definition as double-precision loops.
std::unique_ptr<Device> open_reference_device();

}  // namespace fedbench
