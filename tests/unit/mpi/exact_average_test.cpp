#include "mpi/exact_average.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "tests/support/on_any_device.hpp"

namespace fedbench {
namespace {

constexpr int kCount = 1000;
constexpr int kFirstStatistic = 904;
constexpr int kModels = 7;

class ExactAverage : public OnAnyDevice {
 protected:
  ExactAverage() {
    // Magnitudes far apart, so that a floating-point sum would depend on its order.
    for (int model = 0; model <= kModels; ++model) {
      const RandomKey key = RandomKey{5}.with(model);
      std::vector<float>& values = model == kModels ? base_ : models_.emplace_back();
      for (int i = 0; i < kCount; ++i) {
        values.push_back(static_cast<float>(key.normal(i) * std::pow(10, key.below(7, i)) / 1e4));
      }
    }
  }

  static double share_of(int model) { return (model + 1) / 28.0; }

  /// `dealer` decides which rank has which model, and whether it is folded in beforehand. `job`
  /// brings all but the models.
  std::optional<std::vector<float>> average(RandomKey dealer, Average job, int threads = 1) {
    const auto count = std::ssize(base_);
    const Buffer base = to_device<float>(*stream_, base_);
    job.encoding = {base.as<float>(), count, count - kCount + kFirstStatistic};
    const Buffer folded = to_device<std::int64_t>(*stream_, std::vector<std::int64_t>(count + 1));
    auto* refused = reinterpret_cast<std::int32_t*>(folded.as<std::int64_t>() + count);

    std::vector<Buffer> own;
    std::vector<Contribution> contributions;
    for (const int model : shuffled({0, 1, 2, 3, 4, 5, 6}, dealer)) {
      if (static_cast<int>(dealer.below(world_.size(), 50 + model)) != world_.rank()) continue;
      own.push_back(to_device<float>(*stream_, models_[model]));
      const Contribution contribution{own.back().as<float>(), share_of(model)};
      if (dealer.value % 2 == 1 || model % 2 == 1) {
        contributions.push_back(contribution);
        continue;
      }
      job.folded = folded.as<std::int64_t>();
      fold_updates(job.encoding, {&contribution, 1}, job.folded, refused, *stream_);
    }
    job.contributions = contributions;
    job.start = job.result = base.as<float>();
    if (!ExactAverager(*stream_, *server_.collectives, threads).average(job)) return std::nullopt;
    return to_host(*stream_, job.result, count);
  }

  std::optional<std::vector<float>> average(RandomKey dealer, std::int64_t chunk) {
    return average(dealer, Average{.chunk = chunk});
  }

  std::vector<std::vector<float>> models_;
  std::vector<float> base_;
};

TEST_F(ExactAverage, IsTheWeightedMeanToTheLastPlace) {
  const std::vector<float> result = average({1}, 1 << 20).value();
  for (int i = 0; i < kCount; ++i) {
    long double mean = 0;
    for (int model = 0; model < kModels; ++model) {
      mean += static_cast<long double>(share_of(model)) * models_[model][i];
    }
    const double step = i < kFirstStatistic ? 0x1p-48 : 0x1p-32;
    EXPECT_NEAR(result[i], mean, std::abs(mean) * 0x1p-24 + kModels * step + 1e-13) << i;
  }
}

TEST_F(ExactAverage, BitsDependOnNeitherHoldersNorOrderNorChunksNorFolding) {
  const std::vector<float> first = average({1}, 1 << 20).value();
  for (std::uint64_t seed = 2; seed < 8; ++seed) {
    EXPECT_EQ(average({seed}, static_cast<std::int64_t>(8 * seed * seed)), first) << seed;
  }
}

TEST_F(ExactAverage, AnUpdateThatCannotBeEncodedFailsOnEveryRank) {
  using Limits = std::numeric_limits<float>;
  for (const float bad : {Limits::quiet_NaN(), -Limits::infinity(), Limits::max(), 1e5F}) {
    models_[3][500] = bad;
    EXPECT_FALSE(average({1}, 256)) << bad;
  }
}

TEST_F(ExactAverage, RunningStatisticsHaveTheWiderRange) {
  for (std::vector<float>& model : models_) model[kFirstStatistic] = 1e8F;
  EXPECT_FLOAT_EQ(average({1}, 256).value()[kFirstStatistic], 1e8F);
}

TEST_F(ExactAverage, BitsDoNotDependOnThreads) {
  if (device_->info().kind == DeviceKind::cuda) GTEST_SKIP() << "a GPU has no helper threads";
  const auto lengthen = [](std::vector<float>& values) {
    for (int i = kCount; i < 400 * kCount; ++i) values.push_back(values[i - kCount + 1] * 0.99F);
  };
  std::ranges::for_each(models_, lengthen);
  lengthen(base_);
  EXPECT_TRUE(average({2}, Average{}, 3).value() == average({1}, Average{}, 1).value());
  models_[3].back() = std::numeric_limits<float>::quiet_NaN();
  EXPECT_FALSE(average({1}, Average{}, 3));
}

TEST_F(ExactAverage, FloatReductionIsCloseButRounds) {
  const std::vector<float> exact = average({1}, 256).value();
  const auto rounded = average({2}, Average{.reduction = Reduction::float32, .chunk = 256}).value();
  EXPECT_THAT(rounded, testing::Pointwise(testing::FloatNear(1e-4F), exact));
  EXPECT_EQ(rounded == exact, world_.size() == 1);
}

TEST_F(ExactAverage, AServerStepMovesTheLearntValuesAlone) {
  const std::vector<float> mean = average({1}, 256).value();
  const Buffer moment = to_device<float>(*stream_, std::vector<float>(kFirstStatistic, 4));
  const Average job{
      .step = {ServerRule::momentum, 2, 0.5}, .moments = {moment.as<float>()}, .chunk = 256};
  const std::vector<float> stepped = average({2}, job).value();
  for (int i = 0; i < kFirstStatistic; ++i) {
    EXPECT_NEAR(stepped[i], base_[i] + 2 * (2 + mean[i] - base_[i]), 2e-4) << i;
  }
  for (int i = kFirstStatistic; i < kCount; ++i) EXPECT_EQ(stepped[i], mean[i]) << i;
}

TEST_F(ExactAverage, NoiseIsAddedOnceAndOnlyInItsRange) {
  const std::vector<float> mean = average({1}, 256).value();
  const NoisyRange range{200, 760, 3, {8}};
  const auto noisy = average({2}, Average{.noise = {&range, 1}, .chunk = 256}).value();
  for (int i = 0; i < kCount; ++i) {
    EXPECT_NEAR(noisy[i] - mean[i], i >= 200 && i < 960 ? 3 * range.key.normal(i) : 0, 1e-4) << i;
  }
}

}  // namespace
}  // namespace fedbench
