// The optimiser's ops: for one layer within the backward pass, or for a range of weights after it.
#pragma once

#include "models/compile/lowering.hpp"

namespace fedbench {

/// The gradient of a convolution's or a dense layer's weights, in the element type of its output.
/// If it is not kept, it is a temporary of the arena.
class WeightGradient {
 public:
  /// `overlap` is the Step::overlap of the step that writes the gradient.
  WeightGradient(Lowering& program, Value value, int overlap);

  /// The gradient's address, for the step that is emitted next.
  void* address();
  /// Updates the weights now, if the gradient is not kept; no later step may read them. With
  /// `just_written`, the last step wrote the gradient, and may fuse with the update.
  void use_up(bool just_written = false);

 private:
  Lowering& program_;
  const Parameter& parameter_;
  Element element_;
  int overlap_;
  std::optional<Tensor> temporary_;
};

void step_by_kept_gradients(Lowering& program);

}  // namespace fedbench
