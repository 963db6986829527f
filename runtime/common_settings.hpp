// The settings that every suite has, and what they mean for the device.
#pragma once

#include <span>
#include <string>

#include "core/settings.hpp"
#include "kernels/device.hpp"

namespace fedbench {

Schema common_schema();

/// From each `kernel.OP` that is not the default.
KernelChoice kernels_of(const Settings& settings);
/// The same from "kernel.OP=NAME", for a command that takes no other setting.
KernelChoice kernels_of(std::span<const std::string> assignments);

/// `precision = "auto"` is `gpu_precision` on a GPU, in the suites that have it, and else fp32.
Precision precision_of(const Settings& settings, DeviceKind device);

/// For a device that so many ranks share.
StreamOptions stream_options_of(const Settings& settings, const DeviceInfo& device = {},
                                int ranks = 1);

}  // namespace fedbench
