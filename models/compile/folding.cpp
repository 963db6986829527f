#include "models/compile/folding.hpp"

#include <algorithm>

namespace fedbench {

std::int64_t folded_size(const Graph& graph) {
  int widest = 0;
  for (const Node& node : graph.nodes) {
    if (!node.flat) widest = std::max(widest, node.shape.channels);
  }
  return graph.trainable_end + widest;
}

Folding::Folding(Lowering& program)
    : program_(program), skipped_(program.graph.nodes.size()), layer_(skipped_.size(), -1) {
  if (program.kind.training || !program.kind.fused) return;
  for (Value value = 1; value < std::ssize(layer_); ++value) {
    const Node& node = program.node(value);
    const Value x = node.inputs[0];
    const auto input =
        std::ranges::find_if(node.inputs, [&](Value in) { return joins_convolution(value, in); });
    const bool joins_depthwise = node.kind == NodeKind::batch_norm && node.inputs.size() == 1 &&
                                 program.node(x).kind == NodeKind::depthwise && has_one_reader(x);
    if (input != node.inputs.end() || joins_depthwise) {
      layer_[value] = joins_depthwise ? x : *input;
      skipped_[layer_[value]] = true;
    } else if (node.kind == NodeKind::combine && node.inputs.size() == 1 &&
               node.parameters.empty()) {
      skipped_[value] = feeds_depthwise(value);
    } else if (node.kind == NodeKind::depthwise && (skips(x) || fuses(x))) {
      layer_[value] = value;
    } else if (pools_first(value)) {
      layer_[value] = x;
      skipped_[x] = skipped_[program.node(x).inputs[0]] = true;
    }
  }
}

bool Folding::has_one_reader(Value value) const { return program_.readers[value].size() == 1; }

bool Folding::feeds_depthwise(Value value) const {
  return has_one_reader(value) &&
         program_.node(program_.readers[value][0]).kind == NodeKind::depthwise;
}

/// cuDNN's engines write packed tensors, and its ReLU6 has no tensor cores. So a depthwise layer
/// caps its own input at 6.
bool Folding::joins_convolution(Value value, Value input) const {
  const Node& node = program_.node(value);
  const auto is_packed = [&](Value any) { return program_.places[any].whole == any; };
  const bool follows =
      node.kind == NodeKind::batch_norm
          ? input == node.inputs[0]
          : node.kind == NodeKind::combine && node.inputs.size() + node.parameters.size() > 1;
  return follows && program_.node(input).kind == NodeKind::convolution && has_one_reader(input) &&
         op::ConvolutionBiasRelu::takes(program_.convolution_shape(input)) && is_packed(value) &&
         std::ranges::all_of(node.inputs, is_packed) &&
         (node.activation != Activation::relu6 || feeds_depthwise(value));
}

/// A 1x1 convolution commutes with an average pool, as in DenseNet's transitions. The batch norm
/// before it then pools, and the convolution has a quarter of the pixels.
bool Folding::pools_first(Value value) const {
  const Node& pool = program_.node(value);
  const Node& convolution = program_.node(pool.inputs[0]);
  if (pool.kind != NodeKind::average_pool || pool.window != Window{2, 2, 2} ||
      convolution.kind != NodeKind::convolution || convolution.window != Window{}) {
    return false;
  }
  const Value norm = convolution.inputs[0];
  return program_.node(norm).kind == NodeKind::batch_norm &&
         program_.node(norm).inputs.size() == 1 && !fuses(norm) && has_one_reader(norm) &&
         has_one_reader(pool.inputs[0]);
}

void Folding::emit_pooled(Value value) {
  const Value layer = layer_[value];
  const Value norm = program_.node(layer).inputs[0];
  const Window& window = program_.node(value).window;
  ConvolutionShape shape = program_.convolution_shape(layer);
  shape.input = window.output(shape.input, shape.input.channels);
  const Tensor pooled{program_.new_block(shape.input.size() * size_of(shape.element)), 0,
                      shape.input.channels, shape.element};
  program_.emit(op::NormalisedPool{
      {program_.shape(norm), window, shape.element,
       program_.view(program_.values[program_.node(norm).inputs[0]]), program_.view(pooled)},
      program_.norm_terms(norm),
      program_.node(norm).activation});
  const Tensor packed = program_.new_tensor(value);  // The value may be a slice.
  program_.emit(op::Convolution{shape, program_.view(pooled).data, program_.filter(layer),
                                program_.view(packed).data});
  program_.emit(op::Combine{program_.shape(value),
                            shape.element,
                            program_.view(packed),
                            nullptr,
                            {},
                            {},
                            program_.view(program_.values[value])});
}

void Folding::emit(Value value) {
  if (program_.node(value).kind == NodeKind::average_pool) return emit_pooled(value);
  program_.emit(fused_op(value));
}

float* Folding::bias_of(Value value) const {
  const Node& node = program_.node(value);
  if (node.kind == NodeKind::combine && !node.parameters.empty()) return program_.weights(value);
  return displaced(program_.memory.folded, node.kind == NodeKind::batch_norm
                                               ? program_.parameter(value, 1).offset
                                               : program_.graph.trainable_end);
}

void* Folding::folded_weights(Value layer) const {
  const bool is_filter = program_.node(layer).kind == NodeKind::convolution;
  const auto width =
      static_cast<std::int64_t>(size_of(is_filter ? program_.kind.element : Element::float32));
  return displaced(reinterpret_cast<std::byte*>(program_.memory.folded),
                   program_.parameter(layer).offset * width);
}

Op Folding::fused_op(Value value) {
  const Node& node = program_.node(value);
  const Value layer = layer_[value];
  const bool folds = node.kind == NodeKind::batch_norm;
  const Value input = program_.node(layer).inputs[0];
  const View x =
      program_.view(program_.values[skips(input) ? program_.node(input).inputs[0] : input]);
  const View y = program_.view(program_.values[value]);
  if (program_.node(layer).kind == NodeKind::depthwise) {
    const float* weights =
        folds ? static_cast<float*>(folded_weights(layer)) : program_.weights(layer);
    return op::DepthwiseBiasRelu{{program_.shape(input), program_.node(layer).window.stride,
                                  program_.kind.element, x, weights, y},
                                 program_.node(input).activation,
                                 bias_of(value),
                                 node.activation};
  }
  View addend;
  if (node.inputs.size() == 2)
    addend = program_.view(program_.values[node.inputs[node.inputs[0] == layer ? 1 : 0]]);
  return op::ConvolutionBiasRelu{{program_.convolution_shape(layer), x.data,
                                  folds ? folded_weights(layer) : program_.filter(layer), y.data},
                                 bias_of(value),
                                 addend.data,
                                 node.activation != Activation::none};
}

std::vector<Step> Folding::fold_steps() const {
  std::vector<Step> steps;
  for (Value value = 0; value < std::ssize(layer_); ++value) {
    if (!fuses(value) || program_.node(value).kind != NodeKind::batch_norm) continue;
    const Value layer = layer_[value];
    const int filters = program_.node(layer).shape.channels;
    const bool depthwise = program_.node(layer).kind == NodeKind::depthwise;
    steps.push_back(
        {op::FoldNorm{filters, static_cast<int>(program_.parameter(layer).count() / filters),
                      depthwise, program_.weights(layer), program_.norm_terms(value),
                      depthwise ? Element::float32 : program_.kind.element, folded_weights(layer),
                      bias_of(value)}});
  }
  return steps;
}

}  // namespace fedbench
