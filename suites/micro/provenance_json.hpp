// When, where and with what `score`, `bench` or `verify` ran. docs/bench.md defines the keys.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "kernels/devices/gpu_monitor.hpp"
#include "mpi/world.hpp"

namespace fedbench::micro {

using Json = nlohmann::ordered_json;

/// Every rank must call it. The result is null on all but rank 0.
Json provenance_json(const World& world, const DeviceInfo& device, const GpuReadings& gpu);

/// An entry of the provenance's "ranks" in words: its host, and its GPU or its CPUs.
std::string rank_name(const Json& rank);

/// On one line. Bytes that are not UTF-8, as in a host's name or a message, are replaced.
std::string json_text(const Json& json);

}  // namespace fedbench::micro
