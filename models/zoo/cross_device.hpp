#pragma once

#include "models/architectures.hpp"

namespace fedbench::zoo {

inline constexpr std::string_view kCrossDeviceCnn = "cross_device_cnn";

/// The whole network, which has a head of its own. It runs in fp32 and tf32 alone, since dropout
/// takes only float32 and here meets a feature map. Throws InputError for too large an input.
Graph cross_device_cnn(const Architecture& architecture, const ModelSpec& spec);

}  // namespace fedbench::zoo
