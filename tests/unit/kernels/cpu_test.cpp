#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "kernels/cpu/cpu_device.hpp"
#include "tests/support/expect_cases.hpp"
#include "tests/support/mlp_properties.hpp"

namespace fedbench {
namespace {

class CpuTarget : public testing::TestWithParam<std::int64_t> {
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

TEST_P(CpuTarget, MatchesTheReferenceInEveryCase) {
  expect_cases_pass(*open_cpu_device()->open_stream());
}

TEST_P(CpuTarget, TrainsRandomSmallNetworksAsTheReferenceDoes) {
  expect_random_trainings_match_the_reference(*open_cpu_device()->open_stream(), 100);
}

TEST_P(CpuTarget, KeepsAClientsBitsWhateverItsBatchMates) {
  expect_clients_ignore_their_batch_mates(*open_cpu_device()->open_stream(), 12, 40);
}

INSTANTIATE_TEST_SUITE_P(Highway, CpuTarget, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

TEST(Cpu, MatchesTheReferenceOnTwoThreads) {
  expect_cases_pass(*open_cpu_device()->open_stream({.threads = 2}));
}

}  // namespace
}  // namespace fedbench
