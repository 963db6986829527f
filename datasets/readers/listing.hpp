// The readers of each layout of images, behind list_images.
#pragma once

#include <filesystem>

#include "datasets/readers/labels.hpp"
#include "datasets/scan.hpp"

namespace fedbench {

Catalogue list_class_folders(const std::filesystem::path& folder, const ReadingOptions& options);
Catalogue list_manifest(const std::filesystem::path& file, const ReadingOptions& options,
                        Labels labels);
Catalogue list_medmnist(const std::filesystem::path& file, const ReadingOptions& options,
                        Labels labels);

/// Whether a table has a column of images' paths, or of their ids.
bool is_manifest(std::string_view text, const std::filesystem::path& folder);

/// Sets the classes and each sample's label, and removes the samples that are left out.
void set_labels(Catalogue& catalogue, ClassLabels read);

}  // namespace fedbench
