#include "federation/aggregation/vector_ops.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace fedbench {
namespace {

void require_size(DeviceSpan result, std::int64_t size) {
  if (result.size() == size) return;
  throw std::invalid_argument(
      fmt::format("a strategy combined spans of {} and {} values", result.size(), size));
}

}  // namespace

DeviceSpan DeviceSpan::part(FlatRange range) const {
  if (range.first < 0 || range.count < 0 || range.first + range.count > count ||
      range.first % 8 != 0 || range.count % 8 != 0 || (rows > 1 && range.count != count)) {
    throw std::out_of_range(
        fmt::format("{} values from {} on are not a part of {} rows of {} in multiples of 8",
                    range.count, range.first, rows, count));
  }
  return {data + range.first, range.count, rows};
}

WeightLayout::WeightLayout(const Graph& graph, int first_trained)
    : tensors(graph.parameters),
      trainable_end(graph.trainable_end),
      size(graph.size),
      first_trained_stage(first_trained),
      forward_flops(graph.forward_flops()) {}

WeightLayout::WeightLayout(const MlpShape& shape)
    : tensors{{.name = "mlp", .shape = {shape.parameters()}, .part = Part::matrix}},
      trainable_end(shape.size()),
      size(shape.size()),
      forward_flops(2.0 * shape.parameters()),
      batched(true) {}

FlatRange WeightLayout::range_of(const Parameter& tensor) const {
  return {tensor.offset,
          std::min(round_up(tensor.count(), kParameterAlignment), size - tensor.offset)};
}

std::vector<FlatRange> WeightLayout::ranges(const Choice& chosen) const {
  std::vector<FlatRange> each;
  for (const Parameter& tensor : tensors) {
    if (chosen(tensor)) each.push_back(range_of(tensor));
  }
  std::ranges::sort(each, {}, &FlatRange::first);
  std::vector<FlatRange> joined;
  for (const FlatRange& tensor : each) {
    if (!joined.empty() && joined.back().first + joined.back().count == tensor.first) {
      joined.back().count += tensor.count;
    } else {
      joined.push_back(tensor);
    }
  }
  return joined;
}

std::int64_t WeightLayout::values(const Choice& chosen) const {
  std::int64_t total = 0;
  for (const Parameter& parameter : tensors) {
    if (chosen(parameter)) total += parameter.count();
  }
  return total;
}

void VectorOps::zero(DeviceSpan result) const {
  if (result.size() > 0) stream_.fill(result.data, 0, result.size() * sizeof(float));
}

void VectorOps::copy(DeviceSpan result, DeviceSpan x) const {
  require_size(result, x.size());
  if (result.data != x.data && x.size() > 0)
    stream_.copy(result.data, x.data, x.size() * sizeof(float));
}

void VectorOps::repeat(DeviceSpan result, DeviceSpan x) const {
  if (result.rows == 1) return copy(result, x);
  require_size(x, result.count);
  stream_.run(op::CopyRows{.count = x.count,
                           .rows = static_cast<int>(result.rows),
                           .source = x.data,
                           .target = result.data,
                           .source_gap = -x.count});
}

void VectorOps::add_scaled(DeviceSpan result, float scale, DeviceSpan x) const {
  require_size(result, x.size());
  stream_.run(op::AddScaled{x.size(), 1, result.data, scale, x.data, nullptr, result.data});
}

void VectorOps::scaled_difference(DeviceSpan result, float scale, DeviceSpan x,
                                  DeviceSpan y) const {
  require_size(result, x.size());
  require_size(result, y.size());
  stream_.run(op::AddScaled{x.size(), 0, nullptr, scale, x.data, y.data, result.data});
}

void VectorOps::scale_update(DeviceSpan x, float scale, DeviceSpan reference) const {
  require_size(x, reference.size());
  stream_.run(op::AddScaled{x.size(), 1, reference.data, scale, x.data, reference.data, x.data});
}

void VectorOps::scale_rows(DeviceSpan x, std::span<const float> scales) const {
  require_size(x, x.count * std::ssize(scales));
  const std::size_t bytes = scales.size_bytes();
  const Buffer many = bytes > Stream::kScratchBytes ? stream_.device().allocate(bytes) : Buffer();
  auto* factors = many.bytes() > 0 ? many.as<float>() : reinterpret_cast<float*>(stream_.scratch());
  stream_.upload(factors, scales.data(), bytes);
  stream_.run(
      op::CopyRows{x.count, static_cast<int>(x.rows), x.data, nullptr, x.data, nullptr, factors});
}

double VectorOps::distance(DeviceSpan x, DeviceSpan y) const {
  struct Operands {
    const float* row;
    double result;
  };
  auto* operands = reinterpret_cast<Operands*>(stream_.scratch());
  stream_.upload(static_cast<void*>(&operands->row), static_cast<const void*>(&y.data),
                 sizeof y.data);
  stream_.run(op::SquaredDistances{x.size(), x.data, 1, &operands->row, &operands->result});
  return std::sqrt(to_host(stream_, &operands->result, 1).front());
}

bool VectorOps::all_finite(DeviceSpan x) const { return std::isfinite(distance(x, x)); }

std::vector<float> VectorOps::read(DeviceSpan x) const {
  return to_host(stream_, x.data, x.size());
}

void VectorOps::write(DeviceSpan result, std::span<const float> values) const {
  require_size(result, std::ssize(values));
  stream_.upload(result.data, values.data(), values.size_bytes());
}

}  // namespace fedbench
