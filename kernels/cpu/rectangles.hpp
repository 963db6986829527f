// Small rectangles of pixels, which may stick out of their image.
#pragma once

#include <algorithm>
#include <array>

#include "kernels/formulas.hpp"

namespace fedbench::cpu {

/// Calls visit(index in the rectangle, row) for each of its pixels that lies inside the image.
template <int height, int width, class Visit>
inline void for_rectangle(const Shape& shape, Pixel corner, Visit visit) {
  for (int y = std::max(-corner.y, 0); y < std::min(height, shape.height - corner.y); ++y) {
    for (int x = std::max(-corner.x, 0); x < std::min(width, shape.width - corner.x); ++x) {
      visit(y * width + x, row_at(shape, corner.image, corner.y + y, corner.x + x));
    }
  }
}

/// The address of each pixel of the rectangle, or `outside` if it is off the image or view is null.
template <int height, int width, class Float>
inline auto pixels_of(const View& view, const Shape& shape, Pixel corner, Float* outside) {
  std::array<Float*, height * width> pixels;
  pixels.fill(outside);
  if (!view) return pixels;
  for_rectangle<height, width>(shape, corner,
                               [&](int place, int row) { pixels[place] = view.row<float>(row); });
  return pixels;
}

/// Calls visit(corner) for each of the rectangles that tile a tensor's images.
template <int height, int width, class Visit>
inline void for_each_rectangle(const Shape& shape, Visit visit) {
  for (int image = 0; image < shape.batch; ++image) {
    for (int y = 0; y < shape.height; y += height) {
      for (int x = 0; x < shape.width; x += width) visit(Pixel{image, y, x});
    }
  }
}

}  // namespace fedbench::cpu
