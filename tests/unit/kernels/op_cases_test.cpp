#include "kernels/verify/op_cases.hpp"

#include <gtest/gtest.h>

#include <set>

#include "kernels/reference/reference_device.hpp"
#include "tests/support/expect_cases.hpp"

namespace fedbench {
namespace {

TEST(OpCases, HaveDistinctNames) {
  EXPECT_EQ(std::ranges::adjacent_find(op_cases(), {}, &OpCase::name), op_cases().end());
}

TEST(OpCases, AreNamedAfterTheirOpsAndQuicklyCoverEveryOp) {
  const auto device = open_reference_device();
  for (const Precision precision : {Precision::fp32, Precision::bf16}) {
    const auto stream = device->open_stream({.precision = precision});
    std::set<std::size_t> quick;
    for (const OpCase& op_case : op_cases()) {
      if (op_case.tier == Tier::benchmark || !op_case.suits(precision)) continue;
      const Op op = prepare(op_case, *stream).op;
      EXPECT_EQ(op_case.name.substr(0, op_case.name.find('/')), name_of(op));
      if (op_case.tier == Tier::quick) quick.insert(op.index());
    }
    EXPECT_EQ(quick.size(), std::variant_size_v<Op>);
  }
}

// It fails here if it leaves a result poisoned or writes outside one. Nothing else needs bf16 on
// the host.
TEST(OpCases, AreMetByTheReferenceInBfloat16) {
  expect_cases_pass(*open_reference_device()->open_stream({.precision = Precision::bf16}));
}

Cost cost_of_case(std::string_view name, Precision precision = Precision::fp32) {
  const auto device = open_reference_device();
  return cost_of(prepare(case_named(name), *device->open_stream({.precision = precision})).op);
}

TEST(OpCost, CountsTheMultiplyAddsOfResNetsStem) {
  const ConvolutionShape stem{{1, 224, 224, 3}, 64, {7, 7, 2, 3, 3}};
  EXPECT_EQ(cost_of(op::Convolution{stem}).flops, 2 * 118'013'952);
}

TEST(OpCost, MovesEachOperandOnce) {
  EXPECT_EQ(cost_of_case("adam/8").bytes, 8 * 7 * 4);
  EXPECT_EQ(cost_of_case("adam/8", Precision::bf16).bytes, 8 * (6 * 4 + 2 * 2));
  EXPECT_EQ(cost_of_case("encode_update/8").bytes, 8 * (2 * 4 + 2 * 8));
  EXPECT_EQ(cost_of_case("combine/copy_c8", Precision::bf16).bytes, 320 * 2 * 2);
  EXPECT_EQ(cost_of_case("combine/relu_addend_c8").bytes, 320 * 3 * 4);
  EXPECT_EQ(cost_of_case("max_pool/2x2_stride2_c8").bytes, 320 * 4 + 64 * (4 + 1));
}

}  // namespace
}  // namespace fedbench
