// Device memory that is kept from round to round.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "federation/aggregation/vector_ops.hpp"
#include "record/snapshot.hpp"

namespace fedbench {

/// Makes `buffer` large enough for `values`, and queues their upload. Nothing queued may still be
/// using the buffer.
template <class T>
T* refill(Buffer& buffer, const std::vector<T>& values, Stream& stream) {
  const std::size_t bytes = values.size() * sizeof(T);
  if (buffer.bytes() < bytes) buffer = stream.device().allocate(2 * bytes);
  stream.upload(buffer.as(), values.data(), bytes);
  return buffer.as<T>();
}

struct NamedArray {
  std::string name;
  std::int64_t count = 0;  ///< The floats in a row; a multiple of 8.
};

/// The arrays that a strategy declares, with a row for each client or federation.
class DeviceArrays {
 public:
  /// Gives it these arrays, uninitialised, in the memory that it has wherever that is enough.
  /// Nothing queued may still be using them.
  void shape(std::span<const NamedArray> arrays, Device& device, std::int64_t rows = 1);
  /// Shapes the arrays, and queues their zeroing.
  void start(std::span<const NamedArray> arrays, Stream& stream, std::int64_t rows = 1);

  [[nodiscard]] std::span<const DeviceSpan> spans() const { return spans_; }
  /// Some rows of each array.
  [[nodiscard]] std::vector<DeviceSpan> slice(std::int64_t first, std::int64_t rows) const;
  /// Queues a copy of each of the other's arrays, which have the same shapes.
  void copy_from(const DeviceArrays& other, Stream& stream);
  /// The arrays must have been shaped.
  void fields(Archive& archive, Stream& stream);
  /// What `fields` calls an array.
  [[nodiscard]] const std::string& name(std::size_t index) const { return names_[index]; }

  /// The bytes of one row of each.
  static double bytes(std::span<const NamedArray> arrays);

 private:
  std::vector<Buffer> buffers_;
  std::vector<DeviceSpan> spans_;
  std::vector<std::string> names_;
};

}  // namespace fedbench
