#include "runtime/machine_limits.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cmath>
#include <fstream>

#include "mpi/launcher.hpp"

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

/// Version 2 writes "max" where there is no limit, and version 1 a huge number.
void add_groups(std::vector<Limit>& limits, const fs::path& mount, fs::path group,
                const char* file) {
  for (;; group = group.parent_path()) {
    const fs::path folder = mount / group.relative_path();
    double bytes = 0;
    if (std::ifstream(folder / file) >> bytes && bytes < limits.front().bytes) {
      // Containers see different groups under one path.
      limits.push_back(
          {fmt::format("{} group {}", host_name(), status_of(folder).st_ino),
           fmt::format("the memory limit of control group {} on {}", group.string(), host_name()),
           bytes});
    }
    if (!group.has_relative_path()) return;
  }
}

}  // namespace

std::vector<Limit> host_memory_limits(const fs::path& root) {
  const std::string host = host_name();
  std::vector<Limit> limits{{host + " memory", "the memory of " + host,
                             static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))}};

  // A line is "number:controllers:path", and version 2's names no controller.
  std::ifstream groups(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string group;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, group)) {
    if (controllers.empty()) add_groups(limits, root / "sys/fs/cgroup", group, "memory.max");
    if (controllers == "memory") {
      add_groups(limits, root / "sys/fs/cgroup/memory", group, "memory.limit_in_bytes");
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
