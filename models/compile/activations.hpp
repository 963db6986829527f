// Which values of the forward pass the backward pass reads, and which of those it makes again
// rather than have them kept.
#pragma once

#include <vector>

#include "models/compile/lowering.hpp"

namespace fedbench {

/// Whether a node is a max pool that alone reads an activation. The slope at a window's winner can
/// be read off the pooled value, so the larger one need not be kept.
bool pools_activation(const Lowering& program, Value value);

/// No gradient needs a convolution's output, so a bias or a sum may overwrite it.
bool works_in_place(const Lowering& program, Value value);

/// A value is made again if that takes about one pass over values that are there anyway.
class Activations {
 public:
  explicit Activations(Lowering& program);

  /// Whether the backward pass reads the very tensor that the forward pass wrote.
  [[nodiscard]] bool is_kept(Value value) const { return read_[value] && !recomputed_[value]; }
  /// Emits the steps that bring back what a node's gradient reads, into Lowering::values.
  void restore_for(Value value);

 private:
  [[nodiscard]] std::vector<Value> read_by_gradient(Value value) const;
  [[nodiscard]] bool is_cheap(Value value) const;
  /// Whether all that a node reads is kept or made again.
  [[nodiscard]] bool has_inputs(Value value) const;
  [[nodiscard]] bool can_recompute(Value value) const;
  void make_in(const Tensor& tensor, Value value);
  /// Returns whether it emitted a step.
  bool restore(Value value);

  Lowering& program_;
  std::vector<bool> read_;
  std::vector<bool> recomputed_;
  std::vector<bool> restored_;
};

}  // namespace fedbench
