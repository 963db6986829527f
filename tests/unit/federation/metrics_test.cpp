#include "federation/metrics/metrics.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "federation/metrics/bootstrap.hpp"

namespace fedbench {
namespace {

struct Binary {
  std::vector<std::int32_t> labels;
  std::vector<float> probabilities;

  Binary& add(int count, int label, float positive) {
    labels.insert(labels.end(), count, label);
    for (int copy = 0; copy < count; ++copy) {
      probabilities.insert(probabilities.end(), {1 - positive, positive});
    }
    return *this;
  }
  [[nodiscard]] Predictions view() const { return {labels, probabilities}; }
};

TEST(Metrics, TheBalancedLossIsTheMeanOfTheClassMeans) {
  EXPECT_NEAR(measure(Binary().add(1, 0, 0.5F).add(7, 1, 0.25F).view()).balanced_loss,
              (std::log(2.0) + std::log(4.0)) / 2, 1e-12);
  EXPECT_NEAR(measure(Binary().add(3, 1, 0.25F).view()).balanced_loss, std::log(4.0), 1e-12);
}

/// The ensemble paper's test set, with so many right of its 234 normal and 390 pneumonia images.
Binary chest_test_set(int normal, int pneumonia) {
  return Binary()
      .add(normal, 0, 0.1F)
      .add(234 - normal, 0, 0.9F)
      .add(pneumonia, 1, 0.9F)
      .add(390 - pneumonia, 1, 0.1F);
}

constexpr double kLastPrintedDigit = 0.5e-4;

TEST(Metrics, GiveRoundSixOfThePapersTableFive) {
  const Metrics metrics = measure(chest_test_set(229, 374).view());
  EXPECT_THAT((std::vector{metrics.tp, metrics.fp, metrics.tn, metrics.fn}),
              testing::ElementsAre(374, 5, 229, 16));
  EXPECT_NEAR(metrics.accuracy, 0.9663, kLastPrintedDigit);
  EXPECT_NEAR(metrics.weighted.recall, 0.9663, kLastPrintedDigit);
  // The table's "precision" is the normal class's recall, and its F1 is that class's.
  EXPECT_NEAR(metrics.per_class[0].recall, 0.9786, kLastPrintedDigit);
  EXPECT_NEAR(metrics.per_class[0].f1, 0.9562, kLastPrintedDigit);
}

TEST(Metrics, GiveDensenet121OfThePapersTableTwo) {
  const Metrics metrics = measure(chest_test_set(216, 377).view());
  EXPECT_NEAR(metrics.weighted.precision, 0.9502, kLastPrintedDigit);
  EXPECT_NEAR(metrics.weighted.recall, 0.9503, kLastPrintedDigit);
  EXPECT_NEAR(metrics.weighted.f1, 0.9502, kLastPrintedDigit);
}

TEST(Metrics, OneHalfIsNegative) {
  const Metrics metrics = measure(Binary().add(3, 1, 0.5F).view());
  EXPECT_EQ(metrics.fn, 3);
  EXPECT_TRUE(std::isnan(metrics.precision) && std::isnan(metrics.auc));
}

TEST(Metrics, NoSamplesDefineNoRate) {
  const Metrics metrics = measure({});
  EXPECT_EQ(metrics.n, 0);
  EXPECT_TRUE(std::isnan(metrics.accuracy) && std::isnan(metrics.loss));
}

TEST(Metrics, ADivergedRowHasEveryColumnAndOnlyItsCount) {
  Table table;
  table.append(metric_columns(measure(Binary().add(2, 0, 0.2F).add(1, 1, NAN).view())));
  EXPECT_EQ(table.columns().size(), metric_columns(measure({})).size());
  EXPECT_EQ(table.texts("status")[0], "diverged");
  EXPECT_EQ(table.integers("n")[0], 3);
  EXPECT_EQ(table.integers("tn")[0], -1);
  EXPECT_TRUE(std::isnan(table.reals("accuracy")[0]));
}

TEST(Metrics, RefuseALabelWithoutAProbability) {
  EXPECT_THROW(measure(Binary().add(1, 2, 0.5F).view()), std::invalid_argument);
}

TEST(Bootstrap, PairsItsResamplesAndFollowsItsKey) {
  const Binary model = Binary().add(20, 0, 0.3F).add(7, 0, 0.6F).add(9, 1, 0.4F).add(15, 1, 0.8F);
  const std::vector models{model.view(), model.view()};
  const Bootstrap bootstrap(models, RandomKey{1});
  const Interval gain = bootstrap.gain(0, 1, &Metrics::accuracy);
  EXPECT_TRUE(gain.low == 0 && gain.high == 0);
  const double low = bootstrap.interval(0, &Metrics::loss).low;
  EXPECT_EQ(Bootstrap(models, RandomKey{1}).interval(0, &Metrics::loss).low, low);
  EXPECT_NE(Bootstrap(models, RandomKey{2}).interval(0, &Metrics::loss).low, low);
}

}  // namespace
}  // namespace fedbench
