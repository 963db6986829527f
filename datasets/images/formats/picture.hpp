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
  /// If it has over 8 bits and no window: its values, which `raster` has only the room for.
  std::vector<float> deep;
  bool inverted = false;  ///< The lowest of `deep` is white.
  int orientation = 1;    ///< EXIF's, not yet applied.
  std::string patient;    ///< DICOM's PatientID.
};

/// So many bytes tell a file's format.
inline constexpr std::size_t kSignatureBytes = 132;
bool starts_as_image(std::string_view start);
/// The format is told by the content.
Picture decode_picture(std::string_view file);

/// What the values of deep images span.
struct DeepValues {
  float lowest = 0;
  float highest = 0;
  float highest_unmarked = 0;  ///< Leaving out 65535, in which scanners burn in their markers.
  bool whole = true;

  static DeepValues of(const std::vector<float>& values);
  /// Scanners put 8, 10, 12 or 14 bits into 16-bit files, so white is the top of the narrowest of
  /// those that holds `top`. Other values are spread from the lowest, or 0, to `top`.
  [[nodiscard]] PixelRange range_up_to(float top) const;
};

/// Upright and in 8 bits. Without a range, a deep picture is scaled by its own values.
Raster to_raster(Picture picture, std::optional<PixelRange> range);

/// From the TIFF structure of an EXIF block, with or without "Exif" in front. It is 1 if absent.
int exif_orientation(std::string_view block);

Picture decode_jpeg(std::string_view file);
Picture decode_png(std::string_view file);
Picture decode_tiff(std::string_view file);
Picture decode_webp(std::string_view file);
Picture decode_bmp_or_pnm(std::string_view file);
Picture decode_dicom(std::string_view file);
/// The samples of a JPEG 2000 image of that many, [height, width, channels].
std::vector<std::int32_t> decode_jpeg2000(std::string_view stream, const Raster& shape);

}  // namespace fedbench
