#pragma once

#include <cstdint>
#include <map>

#include "datasets/catalogue.hpp"
#include "datasets/image/raster.hpp"
#include "datasets/readers/medmnist.hpp"

namespace fedbench {

/// Loads samples at their own size, by ascending index: a compressed array cannot seek.
class SampleLoader {
 public:
  explicit SampleLoader(const Catalogue& catalogue) : catalogue_(catalogue) {}

  /// Throws InputError, naming an unreadable image.
  Raster load(std::int32_t index);

 private:
  const Catalogue& catalogue_;
  std::map<Split, MedmnistImages> arrays_;
};

}  // namespace fedbench
