#include "tests/support/run_plan.hpp"

namespace fedbench {
namespace {

TEST(NetworkJobs, AGpuGetsTheWorkersThatFitItsMemoryFromOneToTheLimit) {
  const GraphPlan plan = tiny_plan({4});
  TestMachine test(test_world());
  test.machine.jobs_per_gpu = 8;
  for (const auto& [gibibytes, workers] : {std::pair{80UL, 8UL}, {6, 2}, {1, 1}}) {
    test.machine.layout.device = {.kind = DeviceKind::cuda, .memory_bytes = gibibytes << 30U};
    Estimate estimate;
    Executor executor(test.machine, &estimate);
    const NetworkJobs jobs(plan.dataset, plan.shards, {&plan.networks[0]}, 0, 100, executor);
    EXPECT_EQ(executor.workers().size(), workers) << gibibytes;
  }
}

}  // namespace
}  // namespace fedbench
