#include <tuple>

#include "tests/support/cuda_host/on_stand_in.hpp"
#include "tests/support/expect_cases.hpp"

namespace fedbench {
namespace {

class CudaOps : public OnStandIn,
                public ::testing::WithParamInterface<std::tuple<Precision, Order>> {};

TEST_P(CudaOps, MatchTheReferenceInEveryCase) {
  cuda_host::order = std::get<Order>(GetParam());
  expect_cases_pass(*gpu->open_stream({.precision = std::get<Precision>(GetParam())}));
}

INSTANTIATE_TEST_SUITE_P(Each, CudaOps,
                         ::testing::Combine(::testing::Values(Precision::fp32, Precision::tf32,
                                                              Precision::bf16),
                                            ::testing::Values(Order::forward, Order::backward)),
                         [](const auto& test) {
                           return std::string(name_of(std::get<Precision>(test.param))) +
                                  (std::get<Order>(test.param) == Order::forward ? "_forward"
                                                                                 : "_backward");
                         });

using CudaEngines = OnStandIn;

TEST_F(CudaEngines, ThatAreTimedPassTheQuickCheck) {
  for (const Precision precision : gpu->info().precisions) {
    EXPECT_NO_THROW(quick_check(*gpu, {.precision = precision, .deterministic = false}));
  }
}

TEST_F(CudaEngines, InTf32MissTheToleranceOfFp32) {
  const auto tf32 = gpu->open_stream({.precision = Precision::tf32});
  for (const char* name : {"convolution/3x3", "convolution/1x1"}) {
    EXPECT_GT(check_case(case_named(name), *tf32).error,
              check_case(case_named(name), *gpu->open_stream()).tolerance);
  }
}

}  // namespace
}  // namespace fedbench
