// The CPUs, the memory and the disk that a machine gives a rank.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "kernels/device.hpp"

namespace fedbench {

class World;

/// A rank's threads where --threads is not given: its share of the cores that it may run on, and no
/// more than `thread_limit`.
int default_threads(const World& world);
/// The least of Slurm's CPUs for a task, OpenMP's variables, and a rank's share of the CPU quota of
/// this process's control group or of one above it. At least 1. `root` stands for "/".
int thread_limit(int ranks_on_node, const std::filesystem::path& root = "/");

struct Limit {
  std::string pool;  ///< Ranks whose limits have the same one share those bytes.
  std::string name;  ///< Such as "the memory of node17".
  double bytes = 0;
  bool enforced = true;  ///< If not, a run may pass it and live.
};

/// The machine's total, each limit on this process's control group or on one above it, and Slurm's
/// allocation. None depends on what happens to be free. `root` stands for "/".
std::vector<Limit> host_memory_limits(const std::filesystem::path& root = "/");
Limit gpu_memory_limit(const DeviceInfo& gpu);
/// The free space where `folder` is or would be made. It is infinite where that cannot be told.
Limit disk_limit(const std::filesystem::path& folder);

/// The path, or the nearest folder above it that exists.
std::filesystem::path nearest_existing(const std::filesystem::path& path);

}  // namespace fedbench
