// An AugmentationDraw as the CPU and the CUDA back end apply it. The reference has its own code.
#pragma once

#include <array>
#include <cmath>

#include "kernels/ops.hpp"

namespace fedbench {

/// An image and its augmentation. Coordinates are doubles: float32 would be out by 1e-4 at 224 px.
/// The struct has no constructor, so that it can lie in a GPU's shared memory.
struct AugmentedImage {
  const std::uint8_t* pixels;
  int size;
  int channels;
  std::array<double, 3> to_x;  ///< The source's x is to_x[0] * x + to_x[1] * y + to_x[2].
  std::array<double, 3> to_y;
  float gain;  ///< A byte b becomes gain * b + offset.
  float offset;
  int crop_x;
  int crop_y;
  bool flipped;
  bool reflect;

  /// The red, green and blue of a pixel, in [0, 1].
  [[nodiscard]] FEDBENCH_PORTABLE std::array<float, 3> at(int column, int row) const {
    const int x = bordered((flipped ? size - 1 - column : column) + crop_x);
    const int y = bordered(row + crop_y);
    if (x < 0 || x >= size || y < 0 || y >= size) return {};
    const double source_x = clamped(to_x[0] * x + to_x[1] * y + to_x[2], size - 1.0);
    const double source_y = clamped(to_y[0] * x + to_y[1] * y + to_y[2], size - 1.0);
    const int left = static_cast<int>(source_x);
    const int top = static_cast<int>(source_y);
    const auto across = static_cast<float>(source_x - left);
    const auto down = static_cast<float>(source_y - top);
    const int right_step = left + 1 < size ? channels : 0;
    const int down_step = top + 1 < size ? size * channels : 0;
    const auto channel = [&](int c) {
      const std::uint8_t* corner = pixels + std::int64_t{top * size + left} * channels + c;
      const float upper = mixed(corner[0], corner[right_step], across);
      const float lower = mixed(corner[down_step], corner[down_step + right_step], across);
      return clamped(gain * mixed(upper, lower, down) + offset, 1.0F);
    };
    const float first = channel(0);
    if (channels == 1) return {first, first, first};
    return {first, channel(1), channel(2)};
  }

 private:
  [[nodiscard]] FEDBENCH_PORTABLE int bordered(int at) const {
    if (!reflect) return at;
    return at < 0 ? -at : at < size ? at : 2 * (size - 1) - at;
  }
  template <class T>
  FEDBENCH_PORTABLE static T clamped(T value, T high) {
    const T positive = value > 0 ? value : 0;
    return positive < high ? positive : high;
  }
  FEDBENCH_PORTABLE static float mixed(float from, float to, float share) {
    return from + share * (to - from);
  }
};

/// Image number `row` of the op's batch, with its augmentation drawn.
FEDBENCH_PORTABLE AugmentedImage augmented_image(const op::AssembleBatch& op, int row) {
  const Feed& feed = *op.feed;
  const AugmentationDraw draw = op.draw(row);
  const double width = draw.zoom * std::sqrt(draw.aspect);
  const double height = draw.zoom / std::sqrt(draw.aspect);
  const double cosine = std::cos(draw.angle);
  const double sine = std::sin(draw.angle);
  const double centre = (op.size - 1) / 2.0;
  const auto affine = [&](double by_x, double by_y, double shift) {
    return std::array{by_x, by_y, centre * (1 - by_x - by_y) + shift * op.size};
  };
  const std::int64_t image = feed.order[feed.cursor + row];
  return {feed.pixels + image * op.size * op.size * feed.pixel_channels,
          op.size,
          feed.pixel_channels,
          affine(cosine * width, -sine * height, draw.shift_x),
          affine(sine * width, cosine * height, draw.shift_y),
          draw.contrast / 255,
          0.5F * (1 - draw.contrast) + draw.brightness,
          draw.crop_x,
          draw.crop_y,
          draw.flipped,
          draw.reflect};
}

}  // namespace fedbench
