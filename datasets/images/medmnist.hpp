// MedMNIST's layout: train_images, train_labels, and the same for val and test, in one .npz.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <mutex>
#include <vector>

#include "datasets/images/formats/raster.hpp"
#include "datasets/images/npz.hpp"

namespace fedbench {

/// The images of all splits, numbered consecutively. Any thread may read them. Throws InputError.
class MedmnistImages {
 public:
  /// A compressed array cannot seek, so it is inflated once, to a file with no name in `scratch`.
  MedmnistImages(const std::filesystem::path& file, const std::filesystem::path& scratch);

  [[nodiscard]] Raster image(std::int32_t row) const;

 private:
  struct Part {
    NpzArray array;
    Raster blank;
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> inflated{nullptr, std::fclose};
  };

  mutable std::mutex mutex_;
  mutable std::vector<Part> parts_;
};

}  // namespace fedbench
