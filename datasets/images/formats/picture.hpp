// An image as its file has it, and the decoders. Each takes a whole file, and throws an InputError
// with the reason, but with no file name.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/images/formats/raster.hpp"

namespace fedbench {

struct Picture {
  Raster raster;
  /// The values of a "deep" image: over 8 bits, with no DICOM window. `raster` is then blank.
  std::vector<float> deep;
  bool inverted = false;  ///< The lowest of `deep` is white.
  int orientation = 1;    ///< The EXIF orientation, not yet applied.
  std::string patient;    ///< DICOM's PatientID.
};

/// A file's format is recognised from this many leading bytes.
inline constexpr std::size_t kSignatureBytes = 132;
bool starts_as_image(std::string_view start);
/// Chooses the decoder by the file's content, not by its name.
Picture decode_picture(std::string_view file);

/// The extremes of the values in one or more images of over 8 bits.
struct DeepValues {
  float lowest = 0;
  float highest = 0;
  float highest_unmarked = 0;  ///< Ignores 65535, the value of scanners' burnt-in markers.
  bool whole = true;

  static DeepValues of(const std::vector<float>& values);
  /// [0, 2^bits - 1] for the least of 8, 10, 12, 14 and 16 bits that holds `top`, since scanners
  /// pad those to 16. Negative, fractional or larger values give [lowest, top].
  [[nodiscard]] PixelRange range_up_to(float top) const;
};

/// The picture, upright and in 8 bits. Without a range, a deep one is scaled by its own values.
Raster to_raster(Picture picture, std::optional<PixelRange> range);

/// The orientation in an EXIF block, with or without "Exif" in front; 1 if it has none.
int exif_orientation(std::string_view block);

Picture decode_jpeg(std::string_view file);
Picture decode_png(std::string_view file);
Picture decode_tiff(std::string_view file);
Picture decode_webp(std::string_view file);
Picture decode_bmp_or_pnm(std::string_view file);
Picture decode_dicom(std::string_view file);
/// The values of a JPEG 2000 image, which must have that shape, as [height, width, channels].
std::vector<std::int32_t> decode_jpeg2000(std::string_view stream, const Raster& shape);

}  // namespace fedbench
