#include "datasets/synthetic/shapes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.hpp"
#include "core/sha256.hpp"
#include "datasets/synthetic/drawing.hpp"

namespace fedbench {
namespace {

constexpr int kShapeSide = 32;

/// A figure lies within the square [-1, 1]^2, and `covers` need not check that.
struct Figure {
  const char* name;
  bool (*covers)(float x, float y);
};

constexpr auto kFigures = std::to_array<Figure>({
    {"disc", [](float x, float y) { return x * x + y * y < 1; }},
    {"ring", [](float x, float y) { return std::abs(x * x + y * y - 0.7F) < 0.3F; }},
    {"square", [](float, float) { return true; }},
    {"frame", [](float x, float y) { return std::max(std::abs(x), std::abs(y)) > 0.6F; }},
    {"triangle", [](float x, float y) { return 2 * std::abs(x) < y + 1; }},
    {"plus", [](float x, float y) { return std::min(std::abs(x), std::abs(y)) < 0.25F; }},
    {"cross", [](float x, float y) { return std::abs(std::abs(x) - std::abs(y)) < 0.3F; }},
    {"bars", [](float, float y) { return std::abs(std::abs(y) - 0.4F) > 0.2F; }},
    {"posts", [](float x, float) { return std::abs(std::abs(x) - 0.4F) > 0.2F; }},
    {"checks", [](float x, float y) { return x * y > 0; }},
});

std::int32_t figure_of(std::int32_t row) { return row % static_cast<int>(kFigures.size()); }

}  // namespace

Raster draw_shape(std::int32_t row) {
  const RandomKey key = RandomKey{}.with("shapes").with(row);
  // Braces evaluate from left to right, which fixes the order of the draws.
  UniformDraws draw{key};
  const Ellipse box{draw(-0.25F, 0.25F), draw(-0.25F, 0.25F), draw(0.4F, 0.7F), draw(0.4F, 0.7F)};
  const float slant = draw(-0.25F, 0.25F);
  const std::array ground{draw(30, 130), draw(30, 130), draw(30, 130)};
  const std::array ink{draw(80, 225), draw(80, 225), draw(80, 225)};

  const RandomKey noise = key.with("noise");
  Raster image = Raster::blank(kShapeSide, kShapeSide, 3);
  auto pixel = image.pixels.begin();
  for (int at = 0; at < kShapeSide * kShapeSide; ++at) {
    const float across = pixel_centre(at % kShapeSide, kShapeSide) - box.x;
    const float down = pixel_centre(at / kShapeSide, kShapeSide) - box.y;
    const float x = (across + slant * down) / box.half_width;
    const float y = (down - slant * across) / box.half_height;
    const bool inked =
        std::max(std::abs(x), std::abs(y)) < 1 && kFigures.at(figure_of(row)).covers(x, y);
    const RandomWords words = noise.words(at);
    for (std::size_t channel = 0; channel < ink.size(); ++channel) {
      const int grain = static_cast<int>(words.at(channel) % 61) - 30;
      *pixel++ =
          static_cast<std::uint8_t>(static_cast<int>((inked ? ink : ground).at(channel)) + grain);
    }
  }
  return image;
}

DatasetIndex shapes_dataset(int count) {
  if (count < std::ssize(kFigures)) {
    throw InputError("synthetic shapes need at least {} images, one of each, not {}",
                     kFigures.size(), count);
  }
  DatasetIndex dataset{.storage = SampleFormat::drawn_shapes, .channels = 3};
  Sha256 checksum;
  checksum.add(fmt::format("shapes {}\n", count));
  for (const Figure& figure : kFigures) {
    // The checksum includes one image of each class, so that a change to a figure changes it.
    const Raster witness = draw_shape(static_cast<std::int32_t>(dataset.classes.size()));
    checksum.add(std::as_bytes(std::span(witness.pixels)));
    dataset.classes.emplace_back(figure.name);
  }
  dataset.checksum = checksum.finish();
  dataset.samples.reserve(count);
  for (std::int32_t row = 0; row < count; ++row) {
    dataset.samples.push_back(
        {.name = fmt::format("shape[{}]", row), .label = figure_of(row), .group = row, .row = row});
  }
  return dataset;
}

}  // namespace fedbench
