// From a path to a dataset index, in three steps, so that ranks can share the second. Each throws
// InputError.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "datasets/dataset_index.hpp"
#include "datasets/images/formats/picture.hpp"

namespace fedbench {

/// Without labels, as for prediction, every label is 0 and there are no classes or groups. The path
/// may then also be one image, or any folder of them.
enum class Labels : bool { ignored, required };

/// The samples of class folders, a manifest or a MedMNIST .npz, with their labels.
DatasetIndex list_images(const std::filesystem::path& path, const ReadingOptions& options,
                         Labels labels);

/// What decoding one image shows.
struct ImageFacts {
  std::string digest;   ///< As Sample::digest.
  std::string pixels;   ///< A hash that the file's coding does not change.
  std::string patient;  ///< By the file itself.
  std::string problem;  ///< If it cannot be read.
  int width = 0;
  int height = 0;
  bool colour = false;
  bool turned = false;
  std::optional<DeepValues> deep;
};

/// Of the samples from `first` up to `end`. It also opens an npz, which it may inflate to
/// `scratch`.
std::vector<ImageFacts> examine_images(DatasetIndex& dataset, std::size_t first, std::size_t end,
                                       int threads, const std::filesystem::path& scratch);

/// Adds the digests, groups, channels, pixel range and checksum, from the facts of all samples.
void complete_index(DatasetIndex& dataset, std::span<const ImageFacts> facts,
                    const ReadingOptions& options);

struct ImageScan {
  DatasetIndex dataset;
  std::vector<ImageFacts> facts;
};
/// All three steps in this process.
ImageScan scan_images(const std::filesystem::path& path, const ReadingOptions& options,
                      Labels labels);

}  // namespace fedbench
