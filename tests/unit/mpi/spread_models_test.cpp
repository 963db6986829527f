#include "mpi/spread_models.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "tests/support/on_any_device.hpp"

namespace fedbench {
namespace {

class SpreadModelsTest : public OnAnyDevice {
 protected:
  void draw(int models, int count) {
    models_.assign(models, std::vector<float>(count));
    for (int model = 0; model < models; ++model) {
      for (int i = 0; i < count; ++i) {
        models_[model][i] = static_cast<float>(RandomKey{3}.with(model).normal(i));
      }
    }
  }

  /// `dealer` decides which rank has which model.
  SpreadModels spread(RandomKey dealer) {
    held_.clear();
    for (const std::vector<float>& model : models_) {
      held_.push_back({static_cast<int>(dealer.below(world_.size(), held_.size())), nullptr});
      if (held_.back().rank != world_.rank()) continue;
      held_.back().weights = own_.emplace_back(to_device<float>(*stream_, model)).as<float>();
    }
    stream_->synchronise();
    return {held_, std::ssize(models_.front()), *stream_, *server_.collectives};
  }

  /// Empty if it fails.
  std::vector<float> trimmed_mean(RandomKey dealer, int trim) {
    const Buffer result = to_device<float>(*stream_, models_.front());
    if (!spread(dealer).trimmed_mean(trim, result.as<float>())) return {};
    return to_host(*stream_, result.as<float>(), models_.front().size());
  }

  std::vector<std::vector<float>> models_;
  std::vector<HeldModel> held_;
  std::vector<Buffer> own_;
};

// The counts leave most slices empty, fill them all, and cut the last short.
constexpr std::array<std::pair<int, int>, 3> kModelsAndCounts{{{1, 8}, {4, 128}, {7, 1000}}};

TEST_F(SpreadModelsTest, TrimmedMeansMatchSortingWhoeverHoldsTheModels) {
  for (const auto& [models, count] : kModelsAndCounts) {
    draw(models, count);
    const int trim = models / 3;
    const std::vector<float> means = trimmed_mean({1}, trim);
    EXPECT_EQ(trimmed_mean({2}, trim), means);
    for (int i = 0; i < count; ++i) {
      std::vector<double> values(models);
      for (int model = 0; model < models; ++model) values[model] = models_[model][i];
      std::ranges::sort(values);
      const double sum = std::accumulate(values.begin() + trim, values.end() - trim, 0.0);
      EXPECT_NEAR(means.at(i), sum / (models - 2 * trim), 2e-7) << i;
    }
  }
}

TEST_F(SpreadModelsTest, DistancesMatchPlainSumsWhoeverHoldsTheModels) {
  for (const auto& [models, count] : kModelsAndCounts) {
    draw(models, count);
    const std::vector<double> distances = spread({1}).squared_distances();
    EXPECT_EQ(spread({2}).squared_distances(), distances);
    for (int pair = 0; pair < models * models; ++pair) {
      double sum = 0;
      for (int i = 0; i < count; ++i) {
        sum += std::pow(double{models_[pair / models][i]} - models_[pair % models][i], 2);
      }
      EXPECT_NEAR(distances.at(pair), sum, 1e-9) << pair;
    }
  }
}

TEST_F(SpreadModelsTest, ANanIsFarAwayAndFailsOnEveryRankUnlessTrimmed) {
  draw(3, 256);
  models_[1][250] = std::nanf("");
  EXPECT_THAT(trimmed_mean({1}, 0), testing::IsEmpty());
  EXPECT_EQ(trimmed_mean({1}, 1).at(250), std::max(models_[0][250], models_[2][250]));
  const std::vector<double> distances = spread({1}).squared_distances();
  EXPECT_THAT(std::vector(distances.begin(), distances.begin() + 3),
              testing::ElementsAre(0, HUGE_VAL, testing::Lt(1000)));
}

}  // namespace
}  // namespace fedbench
