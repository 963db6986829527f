// Smaller uploads: top-k with error feedback (Stich et al., "Sparsified SGD with memory"), and
// stochastic quantisation (Alistarh et al., "QSGD: communication-efficient SGD via gradient
// quantization and encoding"). See docs/deployment.md.
#pragma once

#include <vector>

#include "federation/aggregation/vector_ops.hpp"

namespace fedbench {

/// A row for each client.
struct UplinkRows {
  DeviceSpan weights;
  const float* starts;  ///< The models that the clients started from, as long as the weights' rows.
  float* residuals;     ///< Top-k's client state, as long as the trainable weights.
  std::vector<std::int32_t> start_rows;
  std::vector<std::int32_t> residual_rows;
  std::vector<RandomKey> keys;
};

/// It applies to the trainable weights. Running statistics and payloads are sent whole.
struct Compression {
  enum class Kind : std::uint8_t { none, top_k, qsgd };

  Kind kind = Kind::none;
  double keep = 1;  ///< Top-k's share of the values.
  int bits = 4;     ///< QSGD's for each value, with its sign.

  [[nodiscard]] std::int64_t kept(const WeightLayout& layout) const;
  /// The encoded size of the trainable weights.
  [[nodiscard]] std::int64_t bytes(const WeightLayout& layout) const;
  /// Turns each model into the one that the server would decode. It waits for the stream.
  void apply(const UplinkRows& rows, const WeightLayout& layout, Stream& stream) const;
};

}  // namespace fedbench
