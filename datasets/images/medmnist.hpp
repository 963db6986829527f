// MedMNIST's layout: train_images, train_labels, and the same for val and test, in one .npz.
#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <vector>

#include "datasets/images/image_arrays.hpp"
#include "datasets/images/npz.hpp"

namespace fedbench {

class MedmnistImages final : public ImageArrays {
 public:
  MedmnistImages(const std::filesystem::path& file, const std::filesystem::path& scratch);

  [[nodiscard]] Raster image(std::int32_t row) const override;

 private:
  struct Part {
    NpzArray array;
    Raster blank;
    OpenFile inflated{nullptr, std::fclose};
  };

  mutable std::mutex mutex_;
  mutable std::vector<Part> parts_;
};

}  // namespace fedbench
