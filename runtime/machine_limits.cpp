#include "runtime/machine_limits.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>

#include "core/text.hpp"
#include "mpi/launcher.hpp"
#include "mpi/world.hpp"

namespace fedbench {
namespace {

namespace fs = std::filesystem;

std::string host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

struct stat status_of(const fs::path& path) {
  struct stat status{};
  stat(path.c_str(), &status);
  return status;
}

struct ControlGroup {
  fs::path name;
  fs::path folder;
  bool is_version_2;
};

/// This process's groups for a controller, and all above them.
std::vector<ControlGroup> control_groups(const fs::path& root, const std::string& controller) {
  std::vector<ControlGroup> groups;
  // A line is "number:controllers:path", and version 2's names no controller.
  std::ifstream lines(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(lines, number, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, path)) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && std::ranges::count(split_at(controllers, ','), controller) == 0) continue;
    const fs::path mount = root / "sys/fs/cgroup" / (is_version_2 ? "" : controller);
    for (fs::path group = path;; group = group.parent_path()) {
      groups.push_back({group, mount / group.relative_path(), is_version_2});
      if (!group.has_relative_path()) break;
    }
  }
  return groups;
}

/// In CPUs, and not positive where there is none: version 2 then writes "max", and version 1, -1.
double cpu_quota(const ControlGroup& group) {
  double quota = 0;
  double period = 0;
  if (group.is_version_2) {
    std::ifstream(group.folder / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(group.folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group.folder / "cpu.cfs_period_us") >> period;
  }
  return period > 0 ? quota / period : 0;
}

}  // namespace

int default_threads(const World& world) {
  return std::min(world.fair_cores(), thread_limit(world.local_size()));
}

int thread_limit(int ranks_on_node, const fs::path& root) {
  double limit = std::numeric_limits<int>::max();
  const auto obey = [&limit](double cpus) {
    if (cpus > 0) limit = std::min(limit, cpus);
  };
  const auto variable = [](const char* name) {
    return static_cast<double>(number_in_variable(name));
  };
  // Of a list such as "8,2", the first number is for the outer level.
  obey(variable("OMP_NUM_THREADS"));
  obey(variable("OMP_THREAD_LIMIT"));
  const double per_task = variable("SLURM_CPUS_PER_TASK");
  obey(per_task > 0 ? per_task : variable("SLURM_CPUS_ON_NODE") / ranks_on_node);
  for (const ControlGroup& group : control_groups(root, "cpu"))
    obey(cpu_quota(group) / ranks_on_node);
  return std::max(1, static_cast<int>(limit));
}

std::vector<Limit> host_memory_limits(const fs::path& root) {
  const std::string host = host_name();
  std::vector<Limit> limits{{host + " memory", "the memory of " + host,
                             static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))}};

  for (const auto& [name, folder, is_version_2] : control_groups(root, "memory")) {
    // Version 2 writes "max" where there is no limit, and version 1 a huge number.
    std::ifstream file(folder / (is_version_2 ? "memory.max" : "memory.limit_in_bytes"));
    if (double bytes = 0; file >> bytes && bytes < limits.front().bytes) {
      // Containers see different groups under one path.
      limits.push_back(
          {fmt::format("{} group {}", host, status_of(folder).st_ino),
           fmt::format("the memory limit of control group {} on {}", name.string(), host), bytes});
    }
  }

  // Whether Slurm holds a job to this is the site's choice, and then it mostly does so by a group.
  auto mebibytes = static_cast<double>(number_in_variable("SLURM_MEM_PER_NODE"));
  if (mebibytes == 0) {
    mebibytes = static_cast<double>(number_in_variable("SLURM_MEM_PER_CPU")) *
                static_cast<double>(number_in_variable("SLURM_CPUS_ON_NODE"));
  }
  if (mebibytes > 0) {
    limits.push_back(
        {host + " slurm", "the memory that Slurm allots on " + host, mebibytes * (1 << 20), false});
  }
  return limits;
}

Limit gpu_memory_limit(const DeviceInfo& gpu) {
  return {gpu.uuid, fmt::format("the memory of the {} on {}", gpu.model, host_name()),
          static_cast<double>(gpu.memory_bytes)};
}

Limit disk_limit(const fs::path& folder) {
  const fs::path existing = nearest_existing(folder);
  std::error_code error;
  const fs::space_info space = fs::space(existing, error);
  // Root may use the reserved blocks too. Some file systems, such as ramfs, report no size at all.
  const auto free = static_cast<double>(geteuid() == 0 ? space.free : space.available);
  return {fmt::format("{} disk {}", host_name(), status_of(existing).st_dev),
          "the free space in " + existing.string(), error || space.capacity == 0 ? HUGE_VAL : free};
}

fs::path nearest_existing(const fs::path& path) {
  std::error_code ignored;
  fs::path existing = fs::absolute(path.empty() ? "." : path);
  while (existing.has_relative_path() && !fs::exists(existing, ignored)) {
    existing = existing.parent_path();
  }
  return existing;
}

}  // namespace fedbench
