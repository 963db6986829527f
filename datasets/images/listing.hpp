// The readers of each layout of images, behind list_images.
#pragma once

#include <filesystem>

#include "datasets/images/scan.hpp"
#include "datasets/labels.hpp"

namespace fedbench {

DatasetIndex list_class_folders(const std::filesystem::path& folder, const ReadingOptions& options);
DatasetIndex list_manifest(const std::filesystem::path& file, const ReadingOptions& options,
                           Labels labels);
DatasetIndex list_medmnist(const std::filesystem::path& file, const ReadingOptions& options,
                           Labels labels);

struct ManifestSigns {
  bool is_manifest = false;  ///< It has a column of images' paths, or of their ids.
  /// Else any column of numeric ids that fit images nearby, in what may be a table of patients.
  std::string doubtful_column;
};
ManifestSigns manifest_signs(std::string_view text, const std::filesystem::path& folder);

/// Sets the classes and each sample's label, and removes the samples that are left out.
void set_labels(DatasetIndex& dataset, ClassLabels read);

}  // namespace fedbench
