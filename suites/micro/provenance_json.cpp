#include "suites/micro/provenance_json.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sys/utsname.h>

#include <ctime>
#include <fstream>
#include <set>

#include "core/error.hpp"
#include "kernels/devices/devices.hpp"
#include "record/provenance.hpp"

namespace fedbench::micro {
namespace {

/// Linux gives no model name on Arm, so there it is the architecture.
std::string cpu_model(const utsname& system) {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return system.machine;
}

Json host_json() {
  utsname system{};
  uname(&system);
  return {{"name", system.nodename},
          {"cpu", cpu_model(system)},
          {"system", fmt::format("{} {} {}", system.sysname, system.release, system.machine)}};
}

Json gpu_json(const World& world, const DeviceInfo& device, const GpuReadings& gpu) {
  Json json{{"rank", world.rank()},
            {"host", world.hosts()[world.rank()]},
            {"model", device.model},
            {"uuid", device.uuid},
            {"memory_bytes", device.memory_bytes}};
  if (!gpu.obstacle.empty()) {
    json["no_readings"] = gpu.obstacle;
    return json;
  }
  const auto or_null = [](const auto& value) { return value ? Json(*value) : Json(); };
  json.update({{"driver", gpu.driver},
               {"seconds", gpu.seconds},
               {"joules", or_null(gpu.joules)},
               {"power_limit_watts", or_null(gpu.power_limit_watts)},
               {"max_sm_clock_mhz", or_null(gpu.max_sm_clock_mhz)},
               {"busy_samples", gpu.busy_samples},
               {"least_sm_clock_mhz", or_null(gpu.least_sm_clock_mhz)},
               {"mean_sm_clock_mhz", or_null(gpu.mean_sm_clock_mhz)},
               {"mean_memory_clock_mhz", or_null(gpu.mean_memory_clock_mhz)},
               {"throttling", or_null(gpu.throttling)}});
  return json;
}

/// Empty on a node without NCCL.
std::string nccl_version() try {
  auto* ask = reinterpret_cast<int (*)(int*)>(module_function(Module::nccl, "ncclGetVersion"));
  int code = 0;
  if (ask == nullptr || ask(&code) != 0) return "";
  return fmt::format("{}.{}.{}", code / 10000, code / 100 % 100, code % 100);
} catch (const InputError&) {
  return "";
}

/// What a record's table "provenance" has, with its libraries and variables as objects.
Json build_json(const DeviceInfo& device) {
  Json json{{"date", fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr)))}};
  Json libraries;
  Json environment = Json::object();
  const Table table = provenance_table(device, "");
  for (std::size_t row = 0; row < table.texts("key").size(); ++row) {
    const std::string& key = table.texts("key")[row];
    if (key.starts_with("device_") || key == "system") continue;  // Each rank gives its own.
    Json& group = key.starts_with("library.") ? libraries
                  : key.starts_with("env.")   ? environment
                                              : json;
    group[key.substr(key.find('.') + 1)] = table.texts("value")[row];
  }
  const std::string nccl = device.kind == DeviceKind::cuda ? nccl_version() : "";
  if (!nccl.empty()) libraries["NCCL"] = nccl;
  json.update({{"libraries", libraries}, {"environment", environment}});
  return json;
}

}  // namespace

Json provenance_json(const World& world, const DeviceInfo& device, const GpuReadings& gpu) {
  const Table ranks = ranks_table(world, device, 0);
  Json own{{"host", host_json()}};
  if (device.kind == DeviceKind::cuda) own["gpu"] = gpu_json(world, device, gpu);
  const std::vector<std::string> all = world.gather_on_rank_0(json_text(own));
  if (world.rank() != 0) return nullptr;

  Json json = build_json(device);
  json.update({{"hosts", Json::array()}, {"ranks", Json::array()}, {"gpus", Json::array()}});
  std::set<std::string> hosts;
  for (int rank = 0; rank < world.size(); ++rank) {
    const Json theirs = Json::parse(all[rank]);
    if (hosts.insert(world.hosts()[rank]).second) json["hosts"].push_back(theirs["host"]);
    if (theirs.contains("gpu")) json["gpus"].push_back(theirs["gpu"]);
    Json& entry = json["ranks"].emplace_back(Json{{"rank", rank}});
    for (const char* column : {"host", "device", "device_uuid", "affinity"}) {
      entry[column] = ranks.texts(column)[rank];
    }
  }
  return json;
}

std::string rank_name(const Json& rank) {
  const auto text = [&rank](const char* key) { return rank.at(key).get<std::string>(); };
  const std::string uuid = text("device_uuid");
  return fmt::format("rank {} on {}, {}, {}", rank.at("rank").get<int>(), text("host"),
                     text("device"), uuid.empty() ? "CPUs " + text("affinity") : uuid);
}

std::string json_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace fedbench::micro
