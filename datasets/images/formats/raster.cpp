#include "datasets/images/formats/raster.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"

namespace fedbench {

Raster Raster::blank(std::int64_t height, std::int64_t width, int channels) {
  constexpr std::int64_t max_pixels = 100'000'000;
  if (height < 1 || width < 1 || height > max_pixels / width) {
    throw InputError("an image of {} x {} pixels is empty or past the limit of {} million pixels",
                     width, height, max_pixels / 1'000'000);
  }
  return {static_cast<int>(height), static_cast<int>(width), channels,
          std::vector<std::uint8_t>(height * width * channels)};
}

bool has_colour(const Raster& raster) {
  // Lossy coding may leave grey's chroma off by 1, which makes R, G and B differ by up to 3.
  constexpr int rounding = 3;
  if (raster.channels == 1) return false;
  for (std::size_t at = 0; at < raster.pixels.size(); at += 3) {
    const std::uint8_t* rgb = &raster.pixels[at];
    const auto [low, high] = std::minmax({rgb[0], rgb[1], rgb[2]});
    if (high - low > rounding) return true;
  }
  return false;
}

Raster with_channels(Raster raster, int channels) {
  if (raster.channels == channels) return raster;
  Raster result = Raster::blank(raster.height, raster.width, channels);
  for (std::size_t at = 0; at < result.pixels.size(); ++at) {
    if (channels == 3) {
      result.pixels[at] = raster.pixels[at / 3];
    } else {
      // 0.299, 0.587 and 0.114, in units of 2^-16.
      const std::uint8_t* rgb = &raster.pixels[3 * at];
      result.pixels[at] = (rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16;
    }
  }
  return result;
}

Raster upright(Raster raster, int orientation) {
  if (orientation < 2 || orientation > 8) return raster;
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Raster result = transposed ? Raster::blank(raster.width, raster.height, raster.channels)
                             : Raster::blank(raster.height, raster.width, raster.channels);
  std::uint8_t* next = result.pixels.data();
  for (int row = 0; row < result.height; ++row) {
    for (int column = 0; column < result.width; ++column) {
      const auto [x, y] = transposed ? std::pair(row, column) : std::pair(column, row);
      const std::size_t at =
          (from_bottom ? raster.height - 1 - y : y) * raster.row_bytes() +
          std::size_t{1} * (from_right ? raster.width - 1 - x : x) * raster.channels;
      next = std::copy_n(&raster.pixels[at], raster.channels, next);
    }
  }
  return result;
}

}  // namespace fedbench
