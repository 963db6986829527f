// Activation checkpointing: which values of the forward pass the backward pass reads, and which of
// those it recomputes rather than keeps.
#pragma once

#include <vector>

#include "models/compile/lowering.hpp"

namespace fedbench {

/// Whether a node is a max pool that is the only reader of an activation. The activation's gradient
/// at each maximum follows from the pooled value, so the larger tensor need not be kept.
bool pools_activation(const Lowering& program, Value value);

/// Whether a bias or a sum may overwrite its input, a convolution's output: no gradient needs that.
bool works_in_place(const Lowering& program, Value value);

/// A value is recomputed if that takes about one pass over values that are available anyway.
class Activations {
 public:
  explicit Activations(Lowering& program);

  /// Whether the backward pass reads the very tensor that the forward pass wrote.
  [[nodiscard]] bool is_kept(Value value) const { return read_[value] && !recomputed_[value]; }
  /// Emits the steps that recompute what a node's gradient reads, into Lowering::values.
  void restore_for(Value value);

 private:
  [[nodiscard]] std::vector<Value> read_by_gradient(Value value) const;
  [[nodiscard]] bool is_cheap(Value value) const;
  /// Whether all of a node's inputs are kept or recomputed.
  [[nodiscard]] bool has_inputs(Value value) const;
  [[nodiscard]] bool can_recompute(Value value) const;
  void make_in(const Tensor& tensor, Value value);
  /// Recomputes the value if it must, and returns whether that emitted a step.
  bool restore(Value value);

  Lowering& program_;
  std::vector<bool> read_;
  std::vector<bool> recomputed_;
  std::vector<bool> restored_;
};

}  // namespace fedbench
