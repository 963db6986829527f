#include "federation/aggregation/device_arrays.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace fedbench {
namespace {

/// With its place, since nothing makes a strategy's names differ.
std::string name_in_snapshot(std::span<const NamedArray> arrays, std::size_t index) {
  return fmt::format("state/{}/{}", index, arrays[index].name);
}

}  // namespace

void DeviceArrays::shape(std::span<const NamedArray> arrays, Device& device) {
  buffers_.resize(std::max(buffers_.size(), arrays.size()));
  spans_.clear();
  for (const NamedArray& array : arrays) {
    if (array.count < 0 || array.count % 8 != 0) {
      throw std::invalid_argument(
          fmt::format("a strategy's array {} has {} values, which is not a multiple of 8",
                      array.name, array.count));
    }
    Buffer& buffer = buffers_[spans_.size()];
    const std::size_t wanted = array.count * sizeof(float);
    if (buffer.bytes() < wanted) buffer = device.allocate(wanted);
    spans_.push_back({buffer.as<float>(), array.count});
  }
}

void DeviceArrays::start(std::span<const NamedArray> arrays, Stream& stream) {
  shape(arrays, stream.device());
  for (const DeviceSpan& span : spans_) {
    if (span.count > 0) VectorOps(stream).zero(span);
  }
}

void DeviceArrays::save(std::span<const NamedArray> arrays, Stream& stream, Snapshot& state) const {
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (spans_[i].count == 0) continue;
    state.put(name_in_snapshot(arrays, i), VectorOps(stream).read(spans_[i]));
  }
}

void DeviceArrays::restore(std::span<const NamedArray> arrays, Stream& stream,
                           const Snapshot& state) {
  shape(arrays, stream.device());
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (spans_[i].count == 0) continue;
    VectorOps(stream).write(spans_[i],
                            state.get<float>(name_in_snapshot(arrays, i), spans_[i].count));
  }
  stream.synchronise();
}

void DeviceArrays::copy_from(const DeviceArrays& other, Stream& stream) {
  for (std::size_t i = 0; i < spans_.size(); ++i) {
    if (spans_[i].count > 0) VectorOps(stream).copy(spans_[i], other.spans_[i]);
  }
}

std::size_t DeviceArrays::bytes(std::span<const NamedArray> arrays) {
  std::size_t total = 0;
  for (const NamedArray& array : arrays) total += array.count * sizeof(float);
  return total;
}

L2Norm::L2Norm(Stream& stream)
    : stream_(stream),
      row_(stream.device().allocate(sizeof(float*))),
      result_(stream.device().allocate(sizeof(double))) {}

double L2Norm::distance(DeviceSpan x, DeviceSpan y) const {
  stream_.upload(row_.as(), static_cast<const void*>(&y.data), row_.bytes());
  stream_.run(
      op::SquaredDistances{x.count, x.data, 1, row_.as<const float*>(), result_.as<double>()});
  return std::sqrt(to_host(stream_, result_.as<double>(), 1).front());
}

bool L2Norm::all_finite(DeviceSpan x) const { return std::isfinite(distance(x, x)); }

}  // namespace fedbench
