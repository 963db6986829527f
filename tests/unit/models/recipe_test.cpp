// Augmentation, class weights and PreciseBN, as a network uses them.
#include <gtest/gtest.h>

#include <set>

#include "kernels/cpu/cpu_device.hpp"
#include "models/weights.hpp"
#include "tests/support/small_graphs.hpp"

namespace fedbench {
namespace {

class Recipe : public ::testing::Test {
 protected:
  static constexpr int kSize = 16;
  static constexpr int kImages = 64;
  static constexpr int kValues = kSize * kSize * 3;

  /// Of the images from `first` on, in [0, 1].
  std::vector<float> assembled(Augmentation kinds, int first = 0, std::uint64_t seed = 1) {
    const std::vector<std::int32_t> order = fixtures::first_images(kImages);
    const Feed feed{.pixels = images_.pixels.as<std::uint8_t>(),
                    .order = order.data(),
                    .pixel_channels = 3,
                    .cursor = first,
                    .key = {seed}};
    std::vector<float> y(static_cast<std::size_t>(kImages - first) * kValues);
    stream_->run(op::AssembleBatch{
        kImages - first, kSize, {0, 0, 0}, {1, 1, 1}, &feed, Element::float32, y.data(), kinds});
    return y;
  }

  /// Whether an image of `got` is that of `plain`, perhaps mirrored, moved over a black ground.
  static bool is_moved(const std::vector<float>& got, const std::vector<float>& plain, int image,
                       bool mirrored, int right, int down) {
    for (int i = 0; i < kValues; ++i) {
      const int column = i / 3 % kSize;
      const int x = (mirrored ? kSize - 1 - column : column) + right;
      const int y = i / 3 / kSize + down;
      const bool inside = std::min(x, y) >= 0 && std::max(x, y) < kSize;
      const float wanted = inside ? plain[image * kValues + (y * kSize + x) * 3 + i % 3] : 0;
      if (std::abs(got[image * kValues + i] - wanted) > 1e-6) return false;
    }
    return true;
  }

  struct Trained {
    std::vector<float> probabilities_before;
    double loss;
    std::vector<float> weights;
  };
  Trained train(TrainingOptions options, const std::vector<std::int32_t>& order,
                bool recompute = true) {
    const auto stream = device_->open_stream({.recompute = recompute});
    const DeviceImages images = fixtures::random_images(*stream, 8);
    Network network(*stream, fixtures::random_graph({5}, true), options);
    network.set_weights(fixtures::random_weights(network.graph(), {1}));
    return {network.predict(images, order), network.train(images, order, {2}), network.weights()};
  }

  std::unique_ptr<Device> device_ = open_cpu_device();
  std::unique_ptr<Stream> stream_ = device_->open_stream();
  DeviceImages images_ = fixtures::random_images(*stream_, kImages, kSize);
};

constexpr Augmentation kEveryKind{true, true, true, true};

TEST_F(Recipe, FlipMirrorsAboutHalfOfTheImagesAndLeavesTheRest) {
  const std::vector<float> plain = assembled({});
  const std::vector<float> got = assembled({.flip = true});
  int mirrored = 0;
  for (int image = 0; image < kImages; ++image) {
    const bool flipped = is_moved(got, plain, image, true, 0, 0);
    EXPECT_NE(flipped, is_moved(got, plain, image, false, 0, 0));
    mirrored += flipped ? 1 : 0;
  }
  EXPECT_NEAR(mirrored, kImages * 0.5, 12);
}

TEST_F(Recipe, PadCropMovesByUpToAnEighthOfTheSide) {
  const std::vector<float> plain = assembled({});
  const std::vector<float> got = assembled({.pad_crop = true});
  std::multiset<int> rights;
  for (int image = 0; image < kImages; ++image) {
    for (int move = 0; move < 25; ++move) {
      if (is_moved(got, plain, image, false, move % 5 - 2, move / 5 - 2)) rights.insert(move % 5);
    }
  }
  EXPECT_EQ(rights.size(), kImages);
  EXPECT_EQ(std::set(rights.begin(), rights.end()).size(), 5U);
}

TEST_F(Recipe, DrawsFollowTheKeyAndThePlaceInTheEpochAlone) {
  const std::vector<float> whole = assembled(kEveryKind);
  EXPECT_EQ(assembled(kEveryKind, 5), std::vector(whole.begin() + 5 * kValues, whole.end()));
  EXPECT_NE(assembled(kEveryKind, 0, 2), whole);
  EXPECT_TRUE(std::ranges::all_of(whole, [](float value) { return value >= 0 && value <= 1; }));
}

TEST_F(Recipe, AugmentationChangesTrainingButNotPredictionAndIsRecomputedAlike) {
  const std::vector<std::int32_t> order = fixtures::first_images(7);
  const Trained plain = train({.batch = 3}, order);
  const Trained augmented = train({.batch = 3, .augmentation = kEveryKind}, order);
  EXPECT_EQ(augmented.probabilities_before, plain.probabilities_before);
  EXPECT_NE(augmented.weights, plain.weights);
  EXPECT_EQ(train({.batch = 3, .augmentation = kEveryKind}, order, false).weights,
            augmented.weights);
}

TEST_F(Recipe, PreciseBnMovesOnlyTheStatisticsAndForgetsTheOldOnes) {
  const DeviceImages images = fixtures::random_images(*stream_, 8);
  const std::vector<std::int32_t> order = fixtures::first_images(8);
  const Graph graph = fixtures::random_graph({5}, true);
  const auto measured = [&](const std::vector<float>& start, Augmentation kinds) {
    Network network(*stream_, graph, {.batch = 3, .augmentation = kinds, .precise_bn_batches = 5});
    network.set_weights(start);
    network.precise_bn(images, order);
    return network.weights();
  };
  const std::vector<float> start = fixtures::random_weights(graph, {1});
  const std::vector<float> once = measured(start, {});
  EXPECT_NE(once, start);
  EXPECT_TRUE(std::equal(start.begin(), start.begin() + graph.trainable_end, once.begin()));
  EXPECT_EQ(measured(once, kEveryKind), once);
}

// Even images are of class 0, odd ones of class 1, and the model's third class has none.
TEST_F(Recipe, ClassWeightsComeFromTheEpochsOwnImages) {
  const auto losses = [&](const std::vector<std::int32_t>& order) {
    return std::pair(train({}, order).loss, train({.balance_classes = true}, order).loss);
  };
  const auto [even, weighted_even] = losses({0, 1, 2, 3});
  EXPECT_NEAR(weighted_even, even, 1e-6);
  const auto [uneven, weighted_uneven] = losses({0, 2, 4, 1});
  EXPECT_GT(std::abs(weighted_uneven - uneven), 1e-3);
}

}  // namespace
}  // namespace fedbench
