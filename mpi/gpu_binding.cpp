#include "mpi/gpu_binding.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>

#include "core/error.hpp"
#include "mpi/message.hpp"

namespace fedbench {
namespace {

bool bind_thread(const Cpus& cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  return sched_setaffinity(0, sizeof(set), &set) == 0;
}

bool binding_is_wanted() {
  const char* variable = std::getenv("FEDBENCH_BIND");
  const std::string_view choice = variable == nullptr ? "" : variable;
  if (choice.empty() || choice == "gpu" || choice == "none") return choice != "none";
  throw InputError("FEDBENCH_BIND is gpu or none, not \"{}\"", choice);
}

}  // namespace

Cpus thread_cpus() {
  cpu_set_t set;
  CPU_ZERO(&set);
  sched_getaffinity(0, sizeof(set), &set);
  Cpus cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

Cpus cpus_near(std::string_view card, const std::filesystem::path& root) {
  // A card is "HOST DOMAIN:BUS:DEVICE", and the list is such as "0-15,64-79".
  const std::string address = fmt::format("{}.0", card.substr(card.rfind(' ') + 1));
  std::ifstream list(root / "sys/bus/pci/devices" / address / "local_cpulist");
  Cpus cpus;
  for (int first = 0; list >> first; list.ignore()) {
    int last = first;
    if (list.peek() == '-') list.ignore() >> last;
    for (int cpu = first; cpu <= std::min(last, CPU_SETSIZE - 1); ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

Binding plan_binding(std::span<const RankCpus> node, int local_rank) {
  const auto is_near = [](const RankCpus& rank) {
    return std::ranges::includes(rank.near_gpu, rank.allowed);
  };
  if (std::ranges::all_of(node, is_near)) return {};
  std::set<int> pool;
  for (const RankCpus& rank : node) pool.insert(rank.allowed.begin(), rank.allowed.end());
  Binding own;
  for (const RankCpus& rank : node) {
    Binding binding;
    std::ranges::set_intersection(pool, rank.near_gpu, std::back_inserter(binding.cpus));
    binding.share = static_cast<int>(std::ssize(binding.cpus) /
                                     std::ranges::count(node, rank.near_gpu, &RankCpus::near_gpu));
    if (binding.share < rank.least) return {};
    if (&rank == &node[local_rank]) own = std::move(binding);
  }
  return own;
}

GpuBinding::GpuBinding(const World& world, std::string_view card, int least_cpus) {
  RankCpus mine{.allowed = before_, .least = least_cpus};
  world.together([&] {
    if (binding_is_wanted()) mine.near_gpu = cpus_near(card);
  });
  std::vector<RankCpus> node;
  int local_rank = 0;
  const std::vector<RankCpus> all = gather(world, mine);
  for (int rank = 0; rank < world.size(); ++rank) {
    if (rank == world.rank()) local_rank = static_cast<int>(node.size());
    if (world.hosts()[rank] == world.hosts()[world.rank()]) node.push_back(all[rank]);
  }
  const Binding binding = plan_binding(node, local_rank);
  if (binding.cpus.empty()) return;
  // A control group for each rank keeps it from the others' CPUs: Linux then gives it only some.
  if (bind_thread(binding.cpus) && thread_cpus() == binding.cpus) {
    share_ = binding.share;
  } else {
    bind_thread(before_);
  }
}

GpuBinding::~GpuBinding() {
  if (share_ > 0) bind_thread(before_);
}

}  // namespace fedbench
