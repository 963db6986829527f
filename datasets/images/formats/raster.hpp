// One 8-bit image in memory, and the ways to make and reshape it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace fedbench {

struct Raster {
  int height = 0;
  int width = 0;
  int channels = 1;                  ///< 1 or 3
  std::vector<std::uint8_t> pixels;  ///< [height, width, channels]

  /// A black image. Throws InputError, before allocating, if it is empty or past the size limit.
  static Raster blank(std::int64_t height, std::int64_t width, int channels);

  [[nodiscard]] std::size_t row_bytes() const { return static_cast<std::size_t>(width) * channels; }
};

/// In an image of over 8 bits, the values that map to black (`low`) and white (`high`).
struct PixelRange {
  float low = 0;
  float high = 255;

  bool operator==(const PixelRange&) const = default;
};

/// False for grey that is stored as RGB, as are some of the public chest X-rays.
bool has_colour(const Raster& raster);

/// Grey becomes RGB by repetition, and RGB becomes its ITU-R 601 luma.
Raster with_channels(Raster raster, int channels);

/// Rotates and mirrors the image by an EXIF orientation, from 1 to 8. Other values change nothing.
Raster upright(Raster raster, int orientation);

/// Antialiased bilinear resampling, equal to Pillow's `resize((size, size), BILINEAR)`.
Raster resize_square(Raster raster, int size);

}  // namespace fedbench
