// Keeps a rank's threads on the CPUs beside its GPU. It hides no GPU from a rank, since NCCL's
// peer-to-peer transfers need each to see the others'.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "mpi/world.hpp"

namespace fedbench {

/// CPU numbers, in rising order.
using Cpus = std::vector<int>;

/// The CPUs that the calling thread may run on now.
Cpus thread_cpus();
/// The CPUs of the NUMA node of a DeviceInfo's `card`; none if Linux does not tell. `root` stands
/// for "/".
Cpus cpus_near(std::string_view card, const std::filesystem::path& root = "/");

struct RankCpus {
  Cpus allowed;
  Cpus near_gpu;
  int least = 1;  ///< The rank would rather stay unbound than have a smaller share.

  void serialize(auto& archive) { archive(allowed, near_gpu, least); }
};
struct Binding {
  Cpus cpus;      ///< None leaves the rank where it is.
  int share = 0;  ///< The CPUs for each of the ranks that are bound to them.
};
/// For the ranks of one node. A launcher deals out CPUs with no regard to GPUs, so the ranks pool
/// theirs, and each takes those near its GPU. If that leaves one rank short, none is bound.
Binding plan_binding(std::span<const RankCpus> node, int local_rank);

/// While it lives, the calling thread and those that it starts are bound as `plan_binding` says.
/// FEDBENCH_BIND=none turns that off.
class GpuBinding {
 public:
  /// Every rank makes one, together.
  GpuBinding(const World& world, std::string_view card, int least_cpus);
  GpuBinding(const GpuBinding&) = delete;
  GpuBinding& operator=(const GpuBinding&) = delete;
  ~GpuBinding();

  /// The rank's share of the CPUs that it is bound to; 0 if it is not bound.
  [[nodiscard]] int share() const { return share_; }

 private:
  Cpus before_ = thread_cpus();
  int share_ = 0;
};

}  // namespace fedbench
