#pragma once

#include <cstddef>
#include <vector>

#include "kernels/device.hpp"

namespace fedbench::cuda {

/// The shared and scratch memory available to one stream's kernels that size theirs at run time.
class BlockResources {
 public:
  /// The device's GPU must be the current one.
  explicit BlockResources(Device& device);

  /// The most shared memory that a block may ask for.
  [[nodiscard]] std::size_t shared_bytes() const { return shared_bytes_; }
  /// Global memory for one kernel at a time. Only a larger request than any before allocates.
  float* scratch(std::size_t bytes);

 private:
  Device& device_;
  std::size_t shared_bytes_;
  std::vector<Buffer> scratch_;  ///< Outgrown buffers stay: a CUDA graph may hold their address.
};

}  // namespace fedbench::cuda
