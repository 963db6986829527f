// Random augmentation of training images. All three back ends draw its parameters here.
#pragma once

#include <numbers>

#include "kernels/random.hpp"

namespace fedbench {

/// Which augmentations are enabled. They apply in this order.
struct Augmentation {
  bool affine = false;    ///< Zoom, aspect, rotation and shift.
  bool jitter = false;    ///< Contrast and brightness.
  bool pad_crop = false;  ///< A crop from the image with a black border of size / 8.
  bool flip = false;      ///< Left to right, for half of the images.
  bool reflect = false;   ///< The crop's border mirrors the image, and is not black.

  [[nodiscard]] FEDBENCH_PORTABLE bool any() const { return affine || jitter || pad_crop || flip; }
};

/// One image's draw. The defaults change nothing.
///
/// The pixel at q from the centre shows the image at
///   rotate(angle) * (zoom * sqrt(aspect) * q.x, zoom / sqrt(aspect) * q.y) + size * shift,
/// interpolated bilinearly, with the edge repeated. Its value v in [0, 1] becomes
///   clamp(0.5 + contrast * (v - 0.5) + brightness, 0, 1).
/// Pixel (x, y) of the crop is then pixel (x + crop_x, y + crop_y) of that, or black outside it.
/// With `reflect`, pixel -1 is pixel 1, and so on.
struct AugmentationDraw {
  double zoom = 1;
  double aspect = 1;
  double angle = 0;  ///< Radians.
  double shift_x = 0;
  double shift_y = 0;
  float contrast = 1;
  float brightness = 0;
  int crop_x = 0;
  int crop_y = 0;
  bool flipped = false;
  bool reflect = false;
};

/// Each parameter has its own random index, so enabling one augmentation changes no other's draws.
FEDBENCH_PORTABLE AugmentationDraw draw_augmentation(const Augmentation& kinds, int size,
                                                     RandomKey key) {
  const auto uniform = [key](int index, double low, double high) {
    return low + (high - low) * key.uniform(index);
  };
  AugmentationDraw draw;
  if (kinds.affine) {
    draw.zoom = uniform(0, 0.7, 1);
    draw.aspect = uniform(1, 0.85, 1.15);
    draw.angle = uniform(2, -10, 10) * std::numbers::pi / 180;
    draw.shift_x = uniform(3, -0.05, 0.05);
    draw.shift_y = uniform(4, -0.05, 0.05);
  }
  if (kinds.jitter) {
    draw.contrast = static_cast<float>(uniform(5, 0.7, 1.3));
    draw.brightness = static_cast<float>(uniform(6, -0.15, 0.15));
  }
  if (kinds.pad_crop) {
    const int border = size / 8;
    draw.crop_x = static_cast<int>(uniform(7, 0, 2 * border + 1)) - border;
    draw.crop_y = static_cast<int>(uniform(8, 0, 2 * border + 1)) - border;
  }
  draw.flipped = kinds.flip && key.uniform(9) < 0.5F;
  draw.reflect = kinds.reflect;
  return draw;
}

}  // namespace fedbench
