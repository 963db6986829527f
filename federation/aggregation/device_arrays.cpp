#include "federation/aggregation/device_arrays.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fedbench {

void DeviceArrays::shape(std::span<const NamedArray> arrays, Device& device, std::int64_t rows) {
  buffers_.resize(std::max(buffers_.size(), arrays.size()));
  spans_.clear();
  names_.clear();
  for (const auto& [name, count] : arrays) {
    Buffer& buffer = buffers_[spans_.size()];
    const std::size_t wanted = rows * count * sizeof(float);
    if (buffer.bytes() < wanted) buffer = device.allocate(wanted);
    // With its index, since nothing makes a strategy's names differ.
    names_.push_back(fmt::format("state/{}/{}", spans_.size(), name));
    spans_.push_back({buffer.as<float>(), count, rows});
  }
}

void DeviceArrays::start(std::span<const NamedArray> arrays, Stream& stream, std::int64_t rows) {
  shape(arrays, stream.device(), rows);
  for (const DeviceSpan& span : spans_) VectorOps(stream).zero(span);
}

std::vector<DeviceSpan> DeviceArrays::slice(std::int64_t first, std::int64_t rows) const {
  std::vector<DeviceSpan> parts = spans_;
  for (DeviceSpan& part : parts) part = part.slice(first, rows);
  return parts;
}

void DeviceArrays::copy_from(const DeviceArrays& other, Stream& stream) {
  for (std::size_t i = 0; i < spans_.size(); ++i)
    VectorOps(stream).copy(spans_[i], other.spans_[i]);
}

void DeviceArrays::fields(Archive& archive, Stream& stream) {
  for (std::size_t i = 0; i < spans_.size(); ++i) {
    archive.on_device(names_[i], spans_[i].data, spans_[i].size(), stream);
  }
}

double DeviceArrays::bytes(std::span<const NamedArray> arrays) {
  double total = 0;
  for (const NamedArray& array : arrays) total += static_cast<double>(array.count) * sizeof(float);
  return total;
}

}  // namespace fedbench
