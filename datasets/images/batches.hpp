// Two layouts of a folder: MNIST's four IDX files, plain or gzipped, and CIFAR-10's binary batches.
#pragma once

#include <filesystem>
#include <memory>

#include "datasets/images/image_arrays.hpp"
#include "datasets/images/scan.hpp"

namespace fedbench {

/// Whether the folder has the first file of either layout.
bool has_batches(const std::filesystem::path& folder);

// These throw InputError.
DatasetIndex list_batches(const std::filesystem::path& folder, const ReadingOptions& options,
                          Labels labels);
std::shared_ptr<const ImageArrays> open_batches(const std::filesystem::path& folder,
                                                const std::filesystem::path& scratch);

}  // namespace fedbench
