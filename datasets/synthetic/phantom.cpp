// Densities run from 0 (air) to 1.
#include "datasets/synthetic/phantom.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/sha256.hpp"
#include "datasets/dataset_index.hpp"
#include "datasets/synthetic/drawing.hpp"

namespace fedbench {
namespace {

constexpr int phantom_side = 96;

class Chest {
 public:
  Chest(RandomKey key, bool pneumonia) {
    // Braces evaluate from left to right, which fixes the order of the draws.
    UniformDraws draw{key};
    body_ = {draw(-0.06F, 0.06F), draw(-0.06F, 0.06F), draw(0.9F, 1.1F), draw(0.9F, 1.1F)};
    lung_ = {draw(0.38F, 0.44F), -0.05F, draw(0.28F, 0.34F), draw(0.55F, 0.7F)};
    heart_ = {draw(0.08F, 0.18F), 0.3F, draw(0.24F, 0.36F), draw(0.25F, 0.32F)};
    lung_density_ = draw(0.12F, 0.26F);
    rib_spacing_ = draw(0.17F, 0.23F);
    opacity_ = draw(0.3F, 0.6F);
    const auto patches = static_cast<int>(pneumonia ? draw(5, 13) : 0);
    for (int patch = 0; patch < patches; ++patch) {
      const float side = draw(0, 1) < 0.5F ? -1 : 1;
      patches_.push_back({side * (lung_.x + draw(-0.2F, 0.2F)), draw(-0.5F, 0.45F),
                          draw(0.1F, 0.22F), draw(0.1F, 0.22F)});
    }
  }

  [[nodiscard]] float density(float film_x, float film_y) const {
    const float x = (film_x - body_.x) / body_.half_width;
    const float y = (film_y - body_.y) / body_.half_height;
    const float tissue = 0.62F * Ellipse{0, 0.2F, 0.95F, 1.5F}.cover(x, y, 0.3F);
    const float spine = 0.2F * Ellipse{0, 0, 0.1F, 3}.cover(x, y, 0.7F);
    const float heart = heart_.cover(x, y, 0.4F);
    const float lung = lung_.cover(std::abs(x), y, 0.3F) * (1 - heart);
    return (1 - lung) * (tissue + spine + 0.1F * heart) + lung * density_in_lung(x, y);
  }

 private:
  [[nodiscard]] float density_in_lung(float x, float y) const {
    const float ribs_down = (y - 0.35F * x * x) / rib_spacing_;
    const float rib = 2 * std::abs(ribs_down - std::floor(ribs_down) - 0.5F);
    float consolidation = 0;
    for (const Ellipse& patch : patches_) {
      consolidation = std::max(consolidation, patch.cover(x, y, 0.8F));
    }
    return lung_density_ + 0.1F * rib + opacity_ * consolidation;
  }

  Ellipse body_{};  ///< The shift and the scale of everything else.
  Ellipse lung_{};  ///< Mirrored about the spine.
  Ellipse heart_{};
  float lung_density_ = 0;
  float rib_spacing_ = 0;
  float opacity_ = 0;
  std::vector<Ellipse> patches_;
};

}  // namespace

Raster draw_phantom(RandomKey key, bool pneumonia) {
  const Chest chest(key.with("anatomy"), pneumonia);
  const auto coordinate = [](int pixel) { return pixel_centre(pixel, phantom_side); };
  std::vector<float> densities(std::size_t{phantom_side} * phantom_side);
  float mean = 0;
  for (int at = 0; at < std::ssize(densities); ++at) {
    densities[at] = chest.density(coordinate(at % phantom_side), coordinate(at / phantom_side));
    mean += densities[at] / static_cast<float>(densities.size());
  }
  // Like an automatic exposure control, this takes out the mean, which would give the class away.
  UniformDraws draw{key.with("exposure")};
  const float brightness = draw(115, 140);
  const float contrast = draw(170, 240);
  Raster image = Raster::blank(phantom_side, phantom_side, 1);
  for (std::size_t at = 0; at < densities.size(); ++at) {
    const float grey = brightness + contrast * (densities[at] - mean) + draw(-12, 12);
    image.pixels[at] = static_cast<std::uint8_t>(std::clamp(grey, 0.0F, 255.0F));
  }
  return image;
}

DatasetIndex phantom_dataset(int train_count, int test_count, RandomKey key) {
  constexpr int max_count = 2'000'000;
  if (std::min(train_count, test_count) < 2 || std::max(train_count, test_count) > max_count) {
    throw InputError(
        "synthetic data needs from 2 to {} training images and as many "
        "test images, not {} and {}",
        max_count, train_count, test_count);
  }
  DatasetIndex dataset{
      .storage = SampleFormat::phantom, .phantom_key = key, .classes = {"normal", "pneumonia"}};
  for (std::int32_t row = 0; row < train_count + test_count; ++row) {
    dataset.samples.push_back({.name = fmt::format("phantom[{}]", row),
                               .label = row % 2,
                               .split = row < train_count ? Split::train : Split::test,
                               .group = row,
                               .row = row});
  }
  // The checksum includes one image, so that a change to the drawing code changes it.
  const Raster witness = draw_phantom(key, true);
  dataset.checksum = Sha256()
                         .add(fmt::format("phantom {} {} {}\n", key.value, train_count, test_count))
                         .add(std::as_bytes(std::span(witness.pixels)))
                         .finish();
  return dataset;
}

}  // namespace fedbench
