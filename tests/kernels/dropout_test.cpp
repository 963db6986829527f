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
  const Feed feed{.cursor = 7, .dropout_key = RandomKey{}.with("dropout")};
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const float rate : {0.0F, 0.25F, 0.9F}) {
      std::vector<float> got(kCount);
      std::vector<float> wanted(kCount);
      open_cpu_device()->open_stream()->run(
          op::Dropout{kCount, rate, 3, &feed, x.data(), got.data()});
      const op::Dropout plain{kCount, rate, 3, &feed, x.data(), wanted.data()};
      for (int index = 0; index < kCount; ++index) drop_out(plain, dropout_key(plain), index);
      EXPECT_EQ(got, wanted) << hwy::TargetName(target) << " at " << rate;
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace fedbench
