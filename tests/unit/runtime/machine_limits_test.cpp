#include "runtime/machine_limits.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <limits>
#include <map>

#include "tests/support/scratch_folder.hpp"

namespace fedbench {
namespace {

using NamedTexts = std::map<std::string, std::string>;

/// For each of so many ranks, on a system that has these files and only these variables.
int threads_under(const NamedTexts& files, const NamedTexts& variables = {}, int ranks = 1) {
  ScratchFolder root;
  for (const auto& [name, text] : files) root.write(name, text);
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  for (const char* name :
       {"OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"}) {
    if (!variables.contains(name)) unsetenv(name);
  }
  const int limit = thread_limit(ranks, root.path());
  for (const auto& [name, value] : variables) unsetenv(name.c_str());
  return limit;
}

constexpr int kAnyThreads = std::numeric_limits<int>::max();

TEST(ThreadLimit, IsTheLeastOfSlurmsAndOpenMps) {
  EXPECT_EQ(threads_under({}), kAnyThreads);
  EXPECT_EQ(threads_under({}, {{"OMP_NUM_THREADS", "6,2"}}, 4), 6);
  EXPECT_EQ(threads_under({}, {{"OMP_NUM_THREADS", "6"}, {"OMP_THREAD_LIMIT", "5"}}), 5);
  EXPECT_EQ(threads_under({}, {{"OMP_NUM_THREADS", "6"}, {"SLURM_CPUS_PER_TASK", "3"}}), 3);
  EXPECT_EQ(threads_under({}, {{"SLURM_CPUS_ON_NODE", "10"}}, 4), 2);
  EXPECT_EQ(threads_under({}, {{"SLURM_CPUS_ON_NODE", "1"}}, 4), 1);
  // Under mpirun, the step is that of its one daemon on the node.
  EXPECT_EQ(threads_under({}, {{"SLURM_CPUS_ON_NODE", "8"}, {"SLURM_CPUS_PER_TASK", "8"}}, 4), 8);
  for (const char* nonsense : {"", "0", "-2", "many"})
    EXPECT_EQ(threads_under({}, {{"OMP_NUM_THREADS", nonsense}}), kAnyThreads);
}

TEST(ThreadLimit, IsARanksShareOfTheLeastQuotaOfItsControlGroups) {
  const NamedTexts version_2{{"proc/self/cgroup", "0::/pod/task\n"},
                             {"sys/fs/cgroup/pod/task/cpu.max", "max 100000\n"},
                             {"sys/fs/cgroup/pod/cpu.max", "650000 100000\n"},
                             {"sys/fs/cgroup/cpu.max", "800000 100000\n"},
                             {"sys/fs/cgroup/other/cpu.max", "100000 100000\n"}};
  EXPECT_EQ(threads_under(version_2), 6);
  EXPECT_EQ(threads_under(version_2, {}, 2), 3);
  EXPECT_EQ(threads_under(version_2, {}, 7), 1);
  EXPECT_EQ(threads_under({{"proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/job\n0::/\n"},
                           {"sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "150000\n"},
                           {"sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "50000\n"},
                           {"sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "50000\n"},
                           {"sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "50000\n"},
                           {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                           {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            3);
}

}  // namespace
}  // namespace fedbench
