// The pixels of a dataset index's samples. These functions may run on several threads at once.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "datasets/dataset_index.hpp"
#include "datasets/images/formats/picture.hpp"

namespace fedbench {

struct Images {
  std::vector<std::uint8_t> pixels;  ///< [count, size, size, channels]
  std::vector<std::int32_t> labels;  ///< [count]
  int size = 0;
  int channels = 1;  ///< The dataset index's.
};

/// The chosen samples in the order given, each stretched to a square as Pillow's bilinear resize
/// does. A sample's pixels do not depend on what else is asked for. Throws InputError, naming an
/// image that is no longer what the scan saw.
Images decode_images(const DatasetIndex& dataset, std::span<const std::int32_t> indices, int size);

struct StoredImage {
  Picture picture;
  std::string digest;  ///< As Sample::digest.
};
/// Once the sample has a digest, other bytes are refused. Throws InputError, with no file name.
StoredImage read_image(const DatasetIndex& dataset, std::int32_t index);

/// "path: problem", and which rank on which host met it.
std::string image_problem(const DatasetIndex& dataset, std::int32_t index,
                          std::string_view problem);

/// The SHA-256 of its height, width and pixels.
std::string hash_of_pixels(const Raster& raster);

}  // namespace fedbench
