#include "datasets/images/formats/picture.hpp"

#include <libexif/exif-data.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>
#include <utility>

#include "core/error.hpp"

namespace fedbench {
namespace {

using namespace std::string_view_literals;
using Decoder = Picture (*)(std::string_view);

Decoder decoder_of(std::string_view file) {
  const auto has = [file](std::size_t at, std::string_view bytes) {
    return at <= file.size() && file.substr(at).starts_with(bytes);
  };
  // DICOM comes first, since its preamble may be another format's header.
  if (has(128, "DICM")) return decode_dicom;
  if (has(0, "\xFF\xD8\xFF")) return decode_jpeg;
  if (has(0, "\x89PNG")) return decode_png;
  if (has(0, "II*\0"sv) || has(0, "MM\0*"sv) || has(0, "II+\0"sv) || has(0, "MM\0+"sv)) {
    return decode_tiff;
  }
  if (has(0, "RIFF") && has(8, "WEBP")) return decode_webp;
  if (has(0, "BM") && has(15, "\0\0\0"sv)) return decode_bmp_or_pnm;
  if (file.size() > 2 && file[0] == 'P' && file[1] >= '4' && file[1] <= '6' &&
      (has(2, "\n") || has(2, "\r") || has(2, " "))) {
    return decode_bmp_or_pnm;
  }
  // A DICOM file with no preamble starts with a low-numbered element of group 8.
  return has(0, "\x08\0"sv) && has(3, "\0"sv) ? decode_dicom : nullptr;
}

}  // namespace

bool starts_as_image(std::string_view start) { return decoder_of(start) != nullptr; }

Picture decode_picture(std::string_view file) {
  if (const Decoder decode = decoder_of(file)) return decode(file);
  throw InputError(file.empty()
                       ? "the file is empty"
                       : "not JPEG, PNG, DICOM, TIFF, BMP, WebP or PNM; convert it to PNG");
}

DeepValues DeepValues::of(const std::vector<float>& values) {
  DeepValues span;
  for (const float value : values) {
    if (!std::isfinite(value)) throw InputError("a pixel is not a finite number");
    span.lowest = std::min(span.lowest, value);
    span.highest = std::max(span.highest, value);
    if (value != UINT16_MAX) span.highest_unmarked = std::max(span.highest_unmarked, value);
    span.whole &= value == std::trunc(value);
  }
  return span;
}

PixelRange DeepValues::range_up_to(float top) const {
  if (!whole || lowest < 0 || top > UINT16_MAX) return {lowest, top > lowest ? top : lowest + 1};
  const auto bits = (std::bit_width(std::max(static_cast<unsigned>(top), 255U)) + 1) / 2 * 2;
  return {0, static_cast<float>((1U << bits) - 1)};
}

Raster to_raster(Picture picture, std::optional<PixelRange> range) {
  if (!picture.deep.empty()) {
    const auto own_range = [&picture] {
      const DeepValues own = DeepValues::of(picture.deep);
      return own.range_up_to(own.highest);
    };
    const auto [low, high] = range ? *range : own_range();
    const double scale = 255 / (double{high} - low);
    std::ranges::transform(picture.deep, picture.raster.pixels.begin(), [&](double value) {
      const auto level = std::lround(std::clamp((value - low) * scale, 0.0, 255.0));
      return static_cast<std::uint8_t>(picture.inverted ? 255 - level : level);
    });
  }
  return upright(std::move(picture.raster), picture.orientation);
}

int exif_orientation(std::string_view block) {
  constexpr std::string_view kStart = "Exif\0\0"sv;
  const std::string bytes = std::string(block.starts_with(kStart) ? "" : kStart).append(block);
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()),
      exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
}

}  // namespace fedbench
