#include "datasets/image/raster.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "datasets/image/codecs.hpp"
#include "kernels/error.hpp"

namespace fedbench {
namespace {

bool is_jpeg(std::string_view file) { return file.starts_with("\xFF\xD8\xFF"); }
bool is_png(std::string_view file) { return file.starts_with("\x89PNG"); }

}  // namespace

Raster Raster::blank(std::int64_t height, std::int64_t width, int channels) {
  constexpr std::int64_t max_pixels = 100'000'000;
  if (height < 1 || width < 1 || height > max_pixels / width) {
    throw InputError(
        fmt::format("an image of {} x {} pixels is empty or past the limit of {} million pixels",
                    width, height, max_pixels / 1'000'000));
  }
  return {static_cast<int>(height), static_cast<int>(width), channels,
          std::vector<std::uint8_t>(height * width * channels)};
}

Raster decode_raster(std::string_view file) {
  if (is_jpeg(file)) return decode_jpeg(file);
  if (is_png(file)) return decode_png(file);
  throw InputError(file.empty() ? "the file is empty"
                                : "not a JPEG or PNG image; convert it to one of those");
}

bool has_colour(std::string_view file) {
  if (is_jpeg(file) ? jpeg_is_coded_grey(file) : is_png(file) && png_is_coded_grey(file))
    return false;
  return has_colour(decode_raster(file));
}

bool has_colour(const Raster& raster) {
  // Chroma that is one step off neutral, as lossy coding may leave it, parts the channels by 3.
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

}  // namespace fedbench
