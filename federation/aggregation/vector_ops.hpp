// Flat weights on any device: where the tensors lie, and the arithmetic that a strategy may use.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "kernels/device.hpp"
#include "models/graph.hpp"

namespace fedbench {

/// A range of the flat weights. Both numbers are multiples of 8.
struct FlatRange {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

/// Floats [rows, count] that may lie on a GPU: reach them through VectorOps alone. There is one
/// row, unless a strategy has declared that it is elementwise.
struct DeviceSpan {
  float* data = nullptr;
  std::int64_t count = 0;
  std::int64_t rows = 1;

  [[nodiscard]] std::int64_t size() const { return rows * count; }
  /// Throws std::out_of_range for a range that does not fit, or is not in multiples of 8. With
  /// several rows, it must be the whole row.
  [[nodiscard]] DeviceSpan part(FlatRange range) const;
  [[nodiscard]] DeviceSpan slice(std::int64_t first_row, std::int64_t row_count = 1) const {
    return {data + first_row * count, count, row_count};
  }
};

/// Where a model's tensors lie in its flat weights.
struct WeightLayout {
  using Choice = std::function<bool(const Parameter&)>;

  explicit WeightLayout(const Graph& graph, int first_trained = 0);
  /// A network of the batched trainer counts as one tensor.
  explicit WeightLayout(const MlpShape& shape);

  [[nodiscard]] FlatRange whole() const { return {0, size}; }
  /// All but the running statistics, which follow.
  [[nodiscard]] FlatRange trainable() const { return {0, trainable_end}; }
  /// A tensor and its padding.
  [[nodiscard]] FlatRange range_of(const Parameter& tensor) const;
  /// The chosen tensors with their padding, in order and with neighbours joined.
  [[nodiscard]] std::vector<FlatRange> ranges(const Choice& chosen) const;
  /// How many values the chosen tensors have, without padding.
  [[nodiscard]] std::int64_t values(const Choice& chosen) const;
  [[nodiscard]] std::int64_t trainable_values() const {
    return values([](const Parameter& tensor) { return tensor.role() != Role::running_statistic; });
  }
  [[nodiscard]] std::int64_t all_values() const {
    return values([](const Parameter& /*any*/) { return true; });
  }

  std::vector<Parameter> tensors;
  std::int64_t trainable_end;
  std::int64_t size;
  int first_trained_stage = 0;  ///< Earlier stages are frozen.
  double forward_flops = 0;     ///< For one example.
  bool batched = false;         ///< It is the batched trainer's, whose clients come many at a time.
};

/// The spans of a call have one size, and a result may be an operand.
class VectorOps {
 public:
  explicit VectorOps(Stream& stream) : stream_(stream) {}

  [[nodiscard]] Stream& stream() const { return stream_; }

  void zero(DeviceSpan result) const;
  void copy(DeviceSpan result, DeviceSpan x) const;
  /// Copies the one row of x into each of the result's.
  void repeat(DeviceSpan result, DeviceSpan x) const;
  /// result += scale * x
  void add_scaled(DeviceSpan result, float scale, DeviceSpan x) const;
  /// result = scale * (x - y)
  void scaled_difference(DeviceSpan result, float scale, DeviceSpan x, DeviceSpan y) const;
  /// x = reference + scale * (x - reference)
  void scale_update(DeviceSpan x, float scale, DeviceSpan reference) const;

  /// Multiplies each row by its own scale.
  void scale_rows(DeviceSpan x, std::span<const float> scales) const;

  // These wait for the device.
  /// The L2 norm of x - y, which is not finite if any value is not.
  [[nodiscard]] double distance(DeviceSpan x, DeviceSpan y) const;
  [[nodiscard]] bool all_finite(DeviceSpan x) const;
  /// `read` and `write` copy to the host and back, for any other arithmetic.
  [[nodiscard]] std::vector<float> read(DeviceSpan x) const;
  void write(DeviceSpan result, std::span<const float> values) const;

 private:
  Stream& stream_;
};

}  // namespace fedbench
