// Builds a dataset index in three steps: list_images, examine_images (which ranks can share) and
// complete_index. Each throws InputError.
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

/// The samples of class folders, a manifest, a MedMNIST .npz or batches.hpp's files, with their
/// labels.
DatasetIndex list_images(const std::filesystem::path& path, const ReadingOptions& options,
                         Labels labels);

/// What decoding one image shows.
struct ImageFacts {
  std::string digest;   ///< As Sample::digest.
  std::string pixels;   ///< A hash of the decoded pixels, whatever the file's format.
  std::string patient;  ///< DICOM's PatientID, or empty.
  std::string problem;  ///< Why the image cannot be read, or empty.
  int width = 0;
  int height = 0;
  bool colour = false;
  bool turned = false;
  std::optional<DeepValues> deep;
};

/// Decodes the samples [first, end). It also opens any arrays, which it may inflate to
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
/// Runs all three steps in this process.
ImageScan scan_images(const std::filesystem::path& path, const ReadingOptions& options,
                      Labels labels);

}  // namespace fedbench
