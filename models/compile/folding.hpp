// Prediction on a GPU. A batch norm is folded into a copy of the weights before it, and the layer's
// own op then does the bias, the sum and the activation, so that none of them passes over memory.
//
// Persistent::folded is laid out as the trainable weights, with each folded bias in its beta's
// place. Zeros follow, as the bias of a layer that has none.
#pragma once

#include "models/compile/lowering.hpp"

namespace fedbench {

/// The floats of Persistent::folded.
std::int64_t folded_size(const Graph& graph);

class Folding {
 public:
  /// It folds nothing in a training step, or without StepKind::fused.
  explicit Folding(Lowering& program);

  /// Whether the op of the value's only reader computes it, so that it is never stored.
  [[nodiscard]] bool skips(Value value) const { return skipped_[value]; }
  /// Whether the value's op does the work of several nodes.
  [[nodiscard]] bool fuses(Value value) const { return layer_[value] >= 0; }
  /// Emits that op. Its inputs and the value must have their tensors.
  void emit(Value value);
  /// The steps that fill Persistent::folded from the weights, but for its zeros.
  [[nodiscard]] std::vector<Step> fold_steps() const;

 private:
  [[nodiscard]] bool has_one_reader(Value value) const;
  [[nodiscard]] bool feeds_depthwise(Value value) const;
  [[nodiscard]] bool joins_convolution(Value value, Value input) const;
  [[nodiscard]] bool pools_first(Value value) const;
  void emit_pooled(Value value);
  Op fused_op(Value value);
  [[nodiscard]] float* bias_of(Value value) const;
  [[nodiscard]] void* folded_weights(Value layer) const;

  Lowering& program_;
  std::vector<bool> skipped_;
  std::vector<Value> layer_;  ///< The convolution or depthwise layer in a value's op, or -1.
};

}  // namespace fedbench
