#include "models/compile/activations.hpp"

#include <algorithm>

namespace fedbench {
namespace {

/// A convolution is recomputed if each output sums at most this many terms, which costs about one
/// pass over the output, and if the output has at least this many values.
constexpr int kMaxTermsToConvolveAgain = 64;
constexpr std::int64_t kLeastValuesToConvolveAgain = 1 << 23;

}  // namespace

bool pools_activation(const Lowering& program, Value value) {
  if (program.node(value).kind != NodeKind::max_pool) return false;
  const Value input = program.node(value).inputs[0];
  const Node& node = program.node(input);
  // The pool's gradient goes straight to the activation's input, so nothing may come between.
  return input == value - 1 && node.kind == NodeKind::combine && node.inputs.size() == 1 &&
         node.activation != Activation::none && program.readers[input].size() == 1 &&
         program.needs_gradient(input);
}

bool works_in_place(const Lowering& program, Value value) {
  const Node& node = program.node(value);
  return node.kind == NodeKind::combine && program.places[value].whole == value &&
         program.node(node.inputs[0]).kind == NodeKind::convolution &&
         program.readers[node.inputs[0]].size() == 1;
}

Activations::Activations(Lowering& program)
    : program_(program),
      read_(program.graph.nodes.size()),
      recomputed_(read_.size()),
      restored_(read_.size()) {
  const auto count = static_cast<Value>(read_.size());
  for (Value value = 0; value < count; ++value) {
    for (const Value read : read_by_gradient(value)) read_[read] = true;
  }
  if (!program.kind.recompute) return;
  for (Value value = 0; value < count; ++value) recomputed_[value] = can_recompute(value);
}

std::vector<Value> Activations::read_by_gradient(Value value) const {
  if (!program_.needs_gradient(value)) return {};
  const Node& node = program_.node(value);
  const bool activated = node.activation != Activation::none;
  switch (node.kind) {
    case NodeKind::batch_norm:
      if (activated && node.inputs.size() == 2) return {node.inputs[0], value};
      return {node.inputs[0]};
    case NodeKind::group_norm:
      if (activated) return {node.inputs[0], value};
      return {node.inputs[0]};
    case NodeKind::convolution:
    case NodeKind::depthwise:
    case NodeKind::dense:
    case NodeKind::activate:
    case NodeKind::scale:
      return node.inputs;
    case NodeKind::combine:
      if (!activated || (!node.flat && pools_activation(program_, value + 1))) return {};
      return {value};
    default:
      if (pools_activation(program_, value)) return {value};
      return {};
  }
}

bool Activations::is_cheap(Value value) const {
  const Node& node = program_.node(value);
  const std::vector<Value>& readers = program_.readers[value];
  switch (node.kind) {
    case NodeKind::input:  // The feed advances to the next batch only after the backward pass.
    case NodeKind::batch_norm:
    case NodeKind::combine:
    case NodeKind::average_pool:
    case NodeKind::scale:
      return true;
    case NodeKind::depthwise:  // Costlier, so only if no batch norm after it is recomputed too.
      return readers.size() == 1 && program_.node(readers[0]).kind == NodeKind::convolution;
    case NodeKind::convolution:  // Judged by the full batch, whose plan a short batch shares.
      return program_.parameter(value).count() / node.shape.channels <= kMaxTermsToConvolveAgain &&
             node.shape.size() * program_.options.batch >= kLeastValuesToConvolveAgain;
    default:
      return false;
  }
}

bool Activations::has_inputs(Value value) const {
  return std::ranges::all_of(program_.node(value).inputs,
                             [&](Value input) { return read_[input] || recomputed_[input]; });
}

bool Activations::can_recompute(Value value) const {
  const Node& node = program_.node(value);
  if (node.flat || program_.places[value].whole != value) return false;
  if (node.kind != NodeKind::concat) return is_cheap(value) && has_inputs(value);
  return std::ranges::all_of(node.inputs, [&](Value part) {
    return program_.node(part).kind == NodeKind::batch_norm && has_inputs(part);
  });
}

void Activations::make_in(const Tensor& tensor, Value value) {
  const std::vector<Value>& inputs = program_.node(value).inputs;
  // Restore the second input first: it is a shortcut, whose own chain may be long.
  if (inputs.size() == 2) restore(inputs[1]);
  if (works_in_place(program_, value)) {
    make_in(tensor, inputs[0]);
    program_.fuse_with_next();
  } else if (!inputs.empty()) {
    restore(inputs[0]);
  }
  program_.values[value] = tensor;
  emit_forward(program_, value);
}

bool Activations::restore(Value value) {
  if (!recomputed_[value] || restored_[value]) return false;
  const Node& node = program_.node(value);
  restored_[value] = node.kind != NodeKind::input;  // The input is cheap: redo it at each use.
  const Tensor whole = program_.new_tensor(value);
  program_.values[value] = whole;
  for (const Value part : node.kind == NodeKind::concat ? node.inputs : std::vector{value}) {
    make_in(program_.slice_of(whole, part), part);
  }
  return true;
}

void Activations::restore_for(Value value) {
  for (const Value read : read_by_gradient(value)) {
    if (restore(read) && program_.node(value).kind == NodeKind::convolution &&
        program_.readers[read].size() == 1 && program_.node(read).kind == NodeKind::batch_norm &&
        program_.node(read).inputs.size() == 1) {
      program_.fuse_with_next();
    }
  }
}

}  // namespace fedbench
