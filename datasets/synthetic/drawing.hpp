// What the synthetic images are made of. Coordinates run from -1 to 1, with y downwards. Only
// exactly rounded arithmetic is used, so that every machine draws the same pixels.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/random.hpp"

namespace fedbench {

inline float pixel_centre(int pixel, int side) { return (2.0F * pixel + 1) / side - 1; }

struct Ellipse {
  float x, y, half_width, half_height;

  /// 1 inside and 0 outside, fading over the outer `edge` of the squared radius.
  [[nodiscard]] float cover(float at_x, float at_y, float edge) const {
    const float across = (at_x - x) / half_width;
    const float down = (at_y - y) / half_height;
    return std::clamp((1 - across * across - down * down) / edge, 0.0F, 1.0F);
  }
};

/// Successive uniform draws from one key.
struct UniformDraws {
  RandomKey key;
  std::uint64_t drawn = 0;

  float operator()(float low, float high) { return low + (high - low) * key.uniform(drawn++); }
};

}  // namespace fedbench
