// The optimiser's ops: for a layer within the backward pass, or for a run of weights after it.
#pragma once

#include "models/compile/lowering.hpp"

namespace fedbench {

/// The gradient of a convolution's or a dense layer's weights, in the element of its output. If it
/// is not kept, it is a temporary of the arena.
class WeightGradient {
 public:
  /// `overlap` is that of the step that writes it.
  WeightGradient(Lowering& program, Value value, int overlap);

  /// For the step that is emitted next.
  void* address();
  /// Steps the weights by a gradient that is not kept. No later step may read them. With
  /// `just_written`, the last step wrote the gradient, and may hand it on.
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
