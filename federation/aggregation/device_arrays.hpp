// Device memory that a run or a worker keeps from round to round.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "federation/strategies/strategy.hpp"
#include "kernels/device.hpp"
#include "record/snapshot.hpp"

namespace fedbench {

/// The arrays that a strategy declares.
class DeviceArrays {
 public:
  /// Gives it these arrays, uninitialised, in the memory that it has wherever that is enough.
  /// Nothing queued may still be using them.
  void shape(std::span<const NamedArray> arrays, Device& device);
  /// The same, and queues their zeroing.
  void start(std::span<const NamedArray> arrays, Stream& stream);
  [[nodiscard]] std::span<const DeviceSpan> spans() const { return spans_; }
  /// Under the names that `arrays` gives them.
  void save(std::span<const NamedArray> arrays, Stream& stream, Snapshot& state) const;
  /// Gives it these arrays, and waits for their values.
  void restore(std::span<const NamedArray> arrays, Stream& stream, const Snapshot& state);
  /// Queues a copy of each of the other's arrays, which have the same lengths.
  void copy_from(const DeviceArrays& other, Stream& stream);

  static std::size_t bytes(std::span<const NamedArray> arrays);

 private:
  std::vector<Buffer> buffers_;
  std::vector<DeviceSpan> spans_;
};

/// Measures on one stream, and waits for it.
class L2Norm {
 public:
  explicit L2Norm(Stream& stream);

  /// Euclidean. It is not finite if any value is not.
  [[nodiscard]] double distance(DeviceSpan x, DeviceSpan y) const;
  [[nodiscard]] bool all_finite(DeviceSpan x) const;

 private:
  Stream& stream_;
  Buffer row_;
  Buffer result_;
};

}  // namespace fedbench
