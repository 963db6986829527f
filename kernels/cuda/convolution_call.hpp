// The four convolution ops in one form, for the code that plans and checks them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "kernels/device.hpp"

namespace fedbench::cuda {

enum class Pass : std::uint8_t {
  forward,
  forward_bias_relu,
  input_gradient,
  added_input_gradient,
  weight_gradient,
};

/// All that decides which engine runs a convolution.
struct Problem {
  Pass pass;
  ConvolutionShape shape;
  Precision precision;
  bool deterministic = true;

  /// The tensor that the pass writes. Filters are [filters, height, width, channels of a group].
  [[nodiscard]] Shape result() const;
  [[nodiscard]] Shape filters() const;
  /// For messages.
  [[nodiscard]] std::string text() const;
  auto operator<=>(const Problem&) const = default;
};

/// x, weights and y stand for their gradients too.
struct ConvolutionCall {
  Problem problem;
  void* x;
  void* weights;
  void* y;
  const void* bias = nullptr;

  /// The one of the three that the pass writes.
  void*& result();
  [[nodiscard]] Op op() const;
};

/// Nothing for an op that is no convolution.
std::optional<ConvolutionCall> convolution_call(const Op& op, const StreamOptions& options);

}  // namespace fedbench::cuda
