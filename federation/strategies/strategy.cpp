#include "federation/strategies/strategy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "core/error.hpp"
#include "kernels/device.hpp"

namespace fedbench {
namespace {

void require_length(DeviceSpan result, std::int64_t count) {
  if (result.count != count) {
    throw std::invalid_argument(
        fmt::format("a strategy combined spans of {} and {} values", result.count, count));
  }
}

}  // namespace

DeviceSpan DeviceSpan::part(FlatRange range) const {
  if (range.first < 0 || range.count < 0 || range.first + range.count > count ||
      range.first % 8 != 0 || range.count % 8 != 0) {
    throw std::out_of_range(
        fmt::format("{} values from {} on are not a part of {} in multiples of 8", range.count,
                    range.first, count));
  }
  return {data + range.first, range.count};
}

std::vector<FlatRange> WeightLayout::ranges(const Choice& chosen) const {
  std::vector<FlatRange> tensors;
  for (const Parameter& parameter : graph_.parameters) {
    if (!chosen(parameter)) continue;
    tensors.push_back({parameter.offset, round_up(parameter.count(), kParameterAlignment)});
  }
  std::ranges::sort(tensors, {}, &FlatRange::first);
  std::vector<FlatRange> joined;
  for (const FlatRange& tensor : tensors) {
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
  for (const Parameter& parameter : graph_.parameters) {
    if (chosen(parameter)) total += parameter.count();
  }
  return total;
}

void VectorOps::zero(DeviceSpan result) const {
  stream_.fill(result.data, 0, result.count * sizeof(float));
}

void VectorOps::copy(DeviceSpan result, DeviceSpan x) const {
  require_length(result, x.count);
  if (result.data != x.data) stream_.copy(result.data, x.data, x.count * sizeof(float));
}

void VectorOps::add_scaled(DeviceSpan result, float scale, DeviceSpan x) const {
  require_length(result, x.count);
  stream_.run(op::AddScaled{result.count, 1, result.data, scale, x.data, nullptr, result.data});
}

void VectorOps::scaled_difference(DeviceSpan result, float scale, DeviceSpan x,
                                  DeviceSpan y) const {
  require_length(result, x.count);
  require_length(result, y.count);
  stream_.run(op::AddScaled{result.count, 0, nullptr, scale, x.data, y.data, result.data});
}

std::vector<float> VectorOps::read(DeviceSpan x) const { return to_host(stream_, x.data, x.count); }

void VectorOps::write(DeviceSpan result, std::span<const float> values) const {
  require_length(result, std::ssize(values));
  stream_.upload(result.data, values.data(), values.size_bytes());
}

double hyperparameter(const Hyperparameters& given, const std::string& name, double least,
                      double most) {
  const double value = given.at(name);
  if (!(value >= least && value <= most)) {
    throw InputError(fmt::format("{} is {}, but must be from {} to {}", name, value, least, most));
  }
  return value;
}

int whole_hyperparameter(const Hyperparameters& given, const std::string& name, int least,
                         int most) {
  const double value = hyperparameter(given, name, least, most);
  if (value != std::floor(value)) {
    throw InputError(fmt::format("{} is {}, but must be a whole number", name, value));
  }
  return static_cast<int>(value);
}

}  // namespace fedbench
