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
  int channels = 1;  ///< As DatasetIndex::channels.
};

/// Decodes the samples in the order given, each stretched to a square as Pillow's bilinear resize
/// does. A sample's pixels do not depend on the other indices. Throws InputError, naming an image
/// that has changed since the scan.
Images decode_images(const DatasetIndex& dataset, std::span<const std::int32_t> indices, int size);

struct StoredImage {
  Picture picture;
  std::string digest;  ///< As Sample::digest.
};
/// Reads one sample, and checks its digest if it has one. Throws InputError, with no file name.
StoredImage read_image(const DatasetIndex& dataset, std::int32_t index);

/// "path: problem", and which rank on which host met it.
std::string image_problem(const DatasetIndex& dataset, std::int32_t index,
                          std::string_view problem);

/// The SHA-256 of the raster's height, width and pixels.
std::string hash_of_pixels(const Raster& raster);

}  // namespace fedbench
