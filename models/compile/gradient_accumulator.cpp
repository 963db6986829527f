#include "models/compile/gradient_accumulator.hpp"

namespace fedbench {

std::optional<Tensor> GradientAccumulator::of(Value value) const {
  const std::optional<Tensor>& whole = entry(value).tensor;
  if (!whole) return std::nullopt;
  return program_.slice_of(*whole, value);
}

GradientAccumulator::Target GradientAccumulator::target(Value value) {
  const std::optional<Tensor> so_far = of(value);
  if (so_far && !is_shared(value)) return {so_far, *so_far};
  // A concatenation's part never gets here: in the backward pass the whole gets a gradient first.
  const Tensor fresh = program_.new_tensor(value);
  entries_[value] = {fresh, false};
  return {so_far, fresh};
}

void GradientAccumulator::give(Value value, const Tensor& contribution, bool shared) {
  if (!program_.needs_gradient(value)) return;
  const bool written_in_slices = program_.node(value).kind == NodeKind::concat;
  if (!of(value) && !(shared && written_in_slices)) {
    entries_[value] = {contribution, shared};
    return;
  }
  const auto [addend, result] = target(value);
  program_.emit(op::Combine{program_.shape(value), program_.element(value),
                            program_.view(contribution), nullptr, program_.view(addend),
                            Activation::none, program_.view(result)});
}

}  // namespace fedbench
