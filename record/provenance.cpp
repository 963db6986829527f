#include "record/provenance.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gnu/libc-version.h>
#include <hdf5.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>

#include "mpi/gpu_binding.hpp"
#include "mpi/message.hpp"
#include "record/build_info.hpp"

namespace fedbench {
namespace {

/// The variables that affect speed or results. Others may hold secrets, and records are shared.
constexpr std::array kRecordedPrefixes{"NCCL_",
                                       "UCX_",
                                       "FI_",
                                       "OMP_",
                                       "ONEDNN_",
                                       "DNNL_",
                                       "CUDNN_",
                                       "CUBLAS_",
                                       "SLURM_JOB_ID",
                                       "SLURM_JOB_NUM_NODES",
                                       "SLURM_JOB_NODELIST",
                                       "SLURM_JOB_PARTITION",
                                       "SLURM_JOB_CPUS",
                                       "SLURM_JOB_GPUS",
                                       "SLURM_ARRAY_",
                                       "SLURM_CLUSTER",
                                       "SLURM_CPUS",
                                       "SLURM_NTASKS",
                                       "SLURM_GPUS",
                                       "SLURM_RESTART_COUNT",
                                       "NVIDIA_TF32_",
                                       "CUDA_VISIBLE_DEVICES"};

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::map<std::string, std::string> recorded_environment() {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const auto starts = [text](const char* prefix) { return text.starts_with(prefix); };
    if (std::ranges::none_of(kRecordedPrefixes, starts)) continue;
    const std::size_t equals = text.find('=');
    variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return variables;
}

/// mpirun inside a Slurm job starts its daemons with srun, so mpirun is tested first.
std::string_view launcher() {
  if (!variable("OMPI_COMM_WORLD_SIZE").empty()) return "mpirun";
  if (!variable("HYDI_CONTROL_FD").empty()) return "mpiexec";
  return variable("SLURM_STEP_ID").empty() ? "none" : "srun";
}

utsname system_names() {
  utsname names{};
  uname(&names);
  return names;
}

/// Rising CPU numbers as taskset takes them: "0-3,8".
std::string cpu_list(const std::vector<int>& cpus) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    ranges.push_back(first == last ? fmt::to_string(cpus[first])
                                   : fmt::format("{}-{}", cpus[first], cpus[last]));
  }
  return fmt::format("{}", fmt::join(ranges, ","));
}

}  // namespace

std::string hdf5_version() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  H5get_libversion(&major, &minor, &release);
  return fmt::format("{}.{}.{}", major, minor, release);
}

Table provenance_table(const DeviceInfo& device, std::string_view device_reason) {
  Table table;
  const auto add = [&table](std::string_view key, std::string_view value) {
    table.append({{"key", key}, {"value", value}});
  };
  const BuildInfo build = build_info();
  const utsname system = system_names();
  add("version", build.version);
  add("commit", build.commit);
  add("compiler", build.compiler);
  add("build_type", build.type);
  add("system", fmt::format("{} {} {}", system.sysname, system.release, system.machine));
  add("device_model", device.model);
  add("device_reason", device_reason);
  // glibc's log and cos decide the bits of the random numbers and the metrics.
  add("library.glibc", gnu_get_libc_version());
  add("library.MPI", World::library_version());
  add("library.HDF5", hdf5_version());
  for (const auto& [name, version] : device.libraries) add("library." + name, version);
  add("launcher", launcher());
  add("slurm_job", variable("SLURM_JOB_ID"));
  add("modules", variable("LOADEDMODULES"));
  for (const auto& [name, value] : recorded_environment()) add("env." + name, value);
  return table;
}

Table ranks_table(const World& world, const DeviceInfo& device, int threads) {
  std::string host = system_names().nodename;
  std::string model = device.model;
  std::string uuid = device.uuid;
  std::string affinity = cpu_list(thread_cpus());
  Table table;
  for (const auto& rank : gather(world, std::tuple(host, model, uuid, threads, affinity))) {
    std::tie(host, model, uuid, threads, affinity) = rank;
    table.append({{"rank", table.rows()},
                  {"host", host},
                  {"device", model},
                  {"device_uuid", uuid},
                  {"threads", threads},
                  {"affinity", affinity}});
  }
  return table;
}

}  // namespace fedbench
