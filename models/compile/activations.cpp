#include "models/compile/activations.hpp"

#include <algorithm>

namespace fedbench {

bool pools_activation(const Lowering& program, Value value) {
  if (program.node(value).kind != NodeKind::max_pool) return false;
  const Value input = program.node(value).inputs[0];
  const Node& node = program.node(input);
  // The pool's gradient goes straight to the activation's input, so nothing may come between.
  return input == value - 1 && node.kind == NodeKind::combine && node.inputs.size() == 1 &&
         node.activation != Activation::none && program.readers[input].size() == 1 &&
         program.needs_gradient(input);
}

Activations::Activations(Lowering& program)
    : program_(program),
      read_(program.graph.nodes.size()),
      remade_(read_.size()),
      restored_(read_.size()) {
  const auto count = static_cast<Value>(read_.size());
  for (Value value = 0; value < count; ++value) {
    for (const Value read : read_by_gradient(value)) read_[read] = true;
  }
  if (!program.kind.recompute) return;
  for (Value value = 0; value < count; ++value) remade_[value] = can_remake(value);
}

std::vector<Value> Activations::read_by_gradient(Value value) const {
  if (!program_.needs_gradient(value)) return {};
  const Node& node = program_.node(value);
  const bool activated = node.activation != Activation::none;
  switch (node.kind) {
    case NodeKind::batch_norm:
      if (activated && node.inputs.size() == 2) return {node.inputs[0], value};
      return {node.inputs[0]};
    case NodeKind::convolution:
    case NodeKind::depthwise:
    case NodeKind::dense:
      return {node.inputs[0]};
    case NodeKind::combine:
      if (!activated || (!node.flat && pools_activation(program_, value + 1))) return {};
      return {value};
    default:
      if (pools_activation(program_, value)) return {value};
      return {};
  }
}

bool Activations::can_remake(Value value) const {
  const Node& node = program_.node(value);
  const std::vector<Value>& readers = program_.readers[value];
  // A depthwise layer costs the most, so only where no batch norm is made again beside it.
  const bool separable = node.kind == NodeKind::depthwise && readers.size() == 1 &&
                         program_.node(readers[0]).kind == NodeKind::convolution;
  const bool cheap =
      node.kind == NodeKind::batch_norm || node.kind == NodeKind::combine || separable;
  return cheap && !node.flat && program_.places[value].whole == value &&
         std::ranges::all_of(node.inputs, [&](Value in) { return read_[in] || remade_[in]; });
}

bool Activations::restore(Value value) {
  if (!remade_[value] || restored_[value]) return false;
  restored_[value] = true;
  for (const Value input : program_.node(value).inputs) restore(input);
  program_.values[value] = program_.new_tensor(value);
  program_.emit(forward_op(program_, value));
  return true;
}

void Activations::restore_for(Value value) {
  for (const Value read : read_by_gradient(value)) {
    if (restore(read) && program_.node(value).kind == NodeKind::convolution &&
        program_.readers[read].size() == 1 && program_.node(read).kind == NodeKind::batch_norm &&
        program_.node(read).inputs.size() == 1) {
      program_.hand_on();
    }
  }
}

}  // namespace fedbench
