// The images that a rank's jobs need, decoded once for each input size and kept on its device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "datasets/dataset_index.hpp"
#include "models/network.hpp"
#include "runtime/worker_pool.hpp"

namespace fedbench {

/// Images of one size.
class CachedImages {
 public:
  [[nodiscard]] const DeviceImages& images() const { return images_; }
  /// Where those samples of the dataset index lie in `images`. They must have been loaded.
  [[nodiscard]] std::vector<std::int32_t> rows_of(std::span<const std::int32_t> samples) const;

 private:
  friend class ImageCache;

  DeviceImages images_;
  std::vector<std::int32_t> row_of_sample_;  ///< -1 for a sample that is not here.
};

class ImageCache {
 public:
  explicit ImageCache(const DatasetIndex& dataset) : dataset_(dataset) {}

  /// Has the workers decode and upload those of `samples` that are not here at this size, and
  /// returns their bytes. Throws InputError for an unreadable image.
  std::size_t load(int size, std::span<const std::int32_t> samples, Stream& stream,
                   WorkerPool& workers);
  [[nodiscard]] const CachedImages& cached(int size) const { return by_size_.at(size); }

 private:
  const DatasetIndex& dataset_;
  std::map<int, CachedImages> by_size_;
};

}  // namespace fedbench
