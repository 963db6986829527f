#include "mpi/gpu_binding.hpp"

#include <gmock/gmock.h>

#include <numeric>

#include "tests/support/scratch_folder.hpp"

namespace fedbench {
namespace {

Cpus cpus_from(int first, int end) {
  Cpus cpus(end - first);
  std::iota(cpus.begin(), cpus.end(), first);
  return cpus;
}

std::vector<Cpus> bound_cpus(const std::vector<RankCpus>& node) {
  std::vector<Cpus> cpus(node.size());
  for (int rank = 0; rank < std::ssize(node); ++rank) cpus[rank] = plan_binding(node, rank).cpus;
  return cpus;
}

TEST(GpuBinding, ReadsTheCpusOfACardFromSysfs) {
  ScratchFolder root;
  root.write("sys/bus/pci/devices/0000:3b:00.0/local_cpulist", "0-2,7,64-65\n");
  root.write("sys/bus/pci/devices/0001:c1:00.0/local_cpulist", "\n");
  EXPECT_EQ(cpus_near("node7 0000:3b:00", root.path()), (Cpus{0, 1, 2, 7, 64, 65}));
  EXPECT_EQ(cpus_near("node7 0001:c1:00", root.path()), Cpus());
  EXPECT_EQ(cpus_near("node7 0000:00:01", root.path()), Cpus());
}

TEST(GpuBinding, UnboundRanksShareTheSocketOfTheirGpus) {
  const Cpus left = cpus_from(0, 16);
  const Cpus right = cpus_from(16, 32);
  const Cpus all = cpus_from(0, 32);
  const std::vector<RankCpus> node{{all, left, 4}, {all, left, 4}, {all, right, 4}};
  EXPECT_THAT(bound_cpus(node), testing::ElementsAre(left, left, right));
  EXPECT_EQ(plan_binding(node, 1).share, 8);
  EXPECT_EQ(plan_binding(node, 2).share, 16);
}

TEST(GpuBinding, RanksOnTheWrongSocketsTradePlacesAndTakeNoOtherCpu) {
  const Cpus first = cpus_from(0, 4);
  const Cpus second = cpus_from(16, 20);
  EXPECT_THAT(bound_cpus({{first, cpus_from(16, 32), 4}, {second, cpus_from(0, 16), 4}}),
              testing::ElementsAre(second, first));
}

TEST(GpuBinding, NoRankIsBoundIfAllAreNearOrOneWouldBeShort) {
  const Cpus left = cpus_from(0, 16);
  const Cpus right = cpus_from(16, 32);
  const auto unbound = testing::Each(testing::IsEmpty());
  EXPECT_THAT(bound_cpus({{{0, 1}, left, 2}, {{2, 3}, left, 2}}), unbound);
  EXPECT_THAT(bound_cpus({{{0, 1}, left, 2}, {{2, 16}, right, 2}}), unbound);
  EXPECT_THAT(bound_cpus({{{0, 16}, left, 1}, {{0, 16}, {}, 1}}), unbound);
}

}  // namespace
}  // namespace fedbench
