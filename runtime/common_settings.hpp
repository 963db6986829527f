// The settings that every suite has, and what they mean for the device.
#pragma once

#include <span>
#include <string>

#include "core/settings.hpp"
#include "kernels/device.hpp"

namespace fedbench {

struct Machine;

Schema common_schema();

/// The variants that the settings `kernel.OP` choose.
KernelChoice kernels_of(const Settings& settings);
/// The variants that "kernel.OP=NAME" choose, for a command that takes no other setting.
KernelChoice kernels_of(std::span<const std::string> assignments);

/// `precision = "auto"` is `gpu_precision` on a GPU, in the suites that have it, and else fp32.
Precision precision_of(const Settings& settings, DeviceKind device);

/// The options of a stream on a device that several ranks may share.
StreamOptions stream_options_of(const Settings& settings, const DeviceInfo& device = {},
                                int ranks = 1);

/// Fills in what the settings `run.*` say of a machine.
Machine with_settings(Machine machine, const Settings& settings);

}  // namespace fedbench
