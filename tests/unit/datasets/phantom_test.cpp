#include <gtest/gtest.h>

#include <numeric>

#include "datasets/dataset_index.hpp"
#include "datasets/images/images.hpp"

namespace fedbench {
namespace {

constexpr int phantom_count = 400;
constexpr int small_side = 16;
constexpr int small_area = small_side * small_side;

/// The area under the ROC curve of a score computed from each small phantom's pixels.
double phantom_auc(const auto& score) {
  SampleIndices all(phantom_count);
  std::iota(all.begin(), all.end(), 0);
  const Images images = decode_images(phantom_dataset(phantom_count, 2, {7}), all, small_side);
  std::array<std::vector<double>, 2> scores;
  for (const int index : all) {
    scores.at(images.labels[index]).push_back(score(&images.pixels[index * small_area]));
  }
  double wins = 0;
  for (const double negative : scores[0]) {
    for (const double positive : scores[1]) wins += positive > negative ? 1 : 0;
  }
  return wins / static_cast<double>(scores[0].size() * scores[1].size());
}

double mean_brightness(const std::uint8_t* pixels) {
  return std::accumulate(pixels, pixels + small_area, 0.0) / small_area;
}

TEST(Phantom, MeanBrightnessDoesNotTellTheClass) {
  EXPECT_NEAR(phantom_auc(mean_brightness), 0.5, 0.08);
}

TEST(Phantom, BrightnessOfTheLungsDoes) {
  const auto lungs = [](const std::uint8_t* pixels) {
    double sum = 0;
    for (int row = 4; row < 11; ++row) {
      for (const int column : {3, 4, 5, 10, 11, 12}) sum += pixels[row * small_side + column];
    }
    return sum / 42 - mean_brightness(pixels);
  };
  EXPECT_GT(phantom_auc(lungs), 0.9);
}

TEST(Phantom, IsAFunctionOfKeyAndIndexAlone) {
  const DatasetIndex dataset = phantom_dataset(8, 4, {1});
  const auto pixels = [](const DatasetIndex& from, const SampleIndices& indices) {
    return decode_images(from, indices, 32).pixels;
  };
  std::vector<std::uint8_t> first_of_three = pixels(dataset, {5, 0, 11});
  first_of_three.resize(std::size_t{32} * 32);
  EXPECT_EQ(pixels(dataset, {5}), first_of_three);
  EXPECT_NE(pixels(dataset, {7}), first_of_three);
  EXPECT_NE(pixels(phantom_dataset(8, 4, {2}), {5}), first_of_three);
  EXPECT_NE(phantom_dataset(8, 4, {2}).checksum, dataset.checksum);
  EXPECT_NE(phantom_dataset(4, 8, {1}).checksum, dataset.checksum);
  EXPECT_TRUE(dataset.synthetic());
}

}  // namespace
}  // namespace fedbench
