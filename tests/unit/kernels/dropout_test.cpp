#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <numeric>

#include "kernels/cpu/cpu_device.hpp"
#include "kernels/formulas.hpp"

namespace fedbench {
namespace {

/// The GPU runs drop_out() itself, and the table of cases allows a rounding error.
TEST(CpuDropout, HasTheBitsOfThePortableFormulaOnEveryInstructionSet) {
  constexpr int kCount = 10'003;
  std::vector<float> x(kCount);
  std::iota(x.begin(), x.end(), 0.1F);
  const Feed feed{.cursor = 7, .key = RandomKey{}.with("dropout")};
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const float rate : {0.0F, 0.25F, 0.9F}) {
      std::vector<float> got(kCount);
      std::vector<float> wanted(kCount);
      std::vector<float> again(kCount);
      std::vector<std::uint8_t> mask(kCount);
      const auto device = open_cpu_device();
      const auto stream = device->open_stream();
      stream->run(op::Dropout{kCount, rate, 3, &feed, x.data(), got.data(), mask.data()});
      stream->run(
          op::Dropout{kCount, rate, 4, &feed, x.data(), again.data(), nullptr, mask.data()});
      const op::Dropout plain{kCount, rate, 3, &feed, x.data(), wanted.data()};
      for (int index = 0; index < kCount; ++index) drop_out(plain, dropout_key(plain), index);
      EXPECT_EQ(got, wanted) << hwy::TargetName(target) << " at " << rate;
      EXPECT_EQ(again, wanted) << hwy::TargetName(target) << " by the mask at " << rate;
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace fedbench
