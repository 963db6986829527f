#include <algorithm>

#include "models/compile/activations.hpp"
#include "models/compile/folding.hpp"

namespace fedbench {
namespace {

constexpr int kMostPooledFilters = 16;

class ForwardPass {
 public:
  explicit ForwardPass(Lowering& program)
      : program_(program),
        activations_(program),
        folding_(program),
        measured_(program.graph.nodes.size()) {}

  void lower(Value value) {
    if (folding_.skips(value)) return;
    program_.values[value] = storage_for(value);
    if (folding_.fuses(value)) return folding_.emit(value);
    const Node& node = program_.node(value);
    if (node.kind == NodeKind::batch_norm) {
      batch_norm(value);
    } else if (node.kind != NodeKind::concat && !is_idle_dropout(value)) {
      const bool chooses = node.kind == NodeKind::max_pool || node.kind == NodeKind::dropout;
      if (chooses && program_.needs_gradient(value)) {
        program_.choices[value] = program_.new_block(program_.shape(value).size());
      }
      if (node.kind == NodeKind::group_norm) {
        program_.choices[value] = program_.new_block(
            sizeof(float) * 2 * program_.image_shape(value).batch * std::max(node.groups, 1));
      }
      emit_forward(program_, value);
    }
    if (!program_.kind.fused && fuses_with_next(value)) program_.fuse_with_next();
  }

 private:
  [[nodiscard]] bool is_idle_dropout(Value value) const {
    const Node& node = program_.node(value);
    return node.kind == NodeKind::dropout && (!program_.trained(value) || node.rate == 0);
  }

  /// A convolution fuses with the next bias or frozen batch norm. A batch norm fuses with the next
  /// convolution, unless it is fused already: a chain's inputs all stay in memory until its end.
  /// For that reason, only a thin convolution's bias fuses with the next max pool.
  [[nodiscard]] bool fuses_with_next(Value value) const {
    if (program_.readers[value] != std::vector{value + 1} || activations_.is_kept(value)) {
      return false;
    }
    const NodeKind kind = program_.node(value).kind;
    const NodeKind next = program_.node(value + 1).kind;
    if (kind == NodeKind::convolution) {
      return next == NodeKind::combine ||
             (next == NodeKind::batch_norm && !program_.trained(value + 1));
    }
    if (kind == NodeKind::combine) {
      return next == NodeKind::max_pool && works_in_place(program_, value) &&
             program_.shape(value).channels <= kMostPooledFilters;
    }
    return kind == NodeKind::batch_norm && next == NodeKind::convolution &&
           !program_.steps[program_.steps.size() - 2].fuses_with_next;
  }

  Tensor storage_for(Value value) {
    if (is_idle_dropout(value) || (works_in_place(program_, value) && !folding_.fuses(value))) {
      return program_.reshaped(program_.values[program_.node(value).inputs[0]], value);
    }
    const Value whole = program_.places[value].whole;
    if (program_.values[whole].block < 0) program_.values[whole] = program_.new_tensor(whole);
    return program_.slice_of(program_.values[whole], value);
  }

  View view(Value value) { return program_.view(program_.values[value]); }

  /// Lists the parts of a value whose batch mean and variance no batch norm has needed yet.
  void list_unmeasured(Value value, std::vector<Value>& parts) {
    if (measured_[value]) return;
    measured_[value] = true;
    if (program_.node(value).kind != NodeKind::concat) return parts.push_back(value);
    for (const Value part : program_.node(value).inputs) list_unmeasured(part, parts);
  }

  [[nodiscard]] int end_channel(Value value) const {
    return program_.places[value].first_channel + program_.node(value).shape.channels;
  }

  void batch_norm(Value value) {
    if (!program_.trained(value)) return program_.emit(forward_op(program_, value));
    const Value x = program_.node(value).inputs[0];
    std::vector<Value> parts;
    list_unmeasured(x, parts);
    int first_measured = -1;
    for (const Value part : parts) {
      if (program_.kind.fused && end_channel(part) == end_channel(x)) {
        first_measured = program_.places[part].first_channel - program_.places[x].first_channel;
        continue;
      }
      program_.emit(op::Moments{program_.shape(part), program_.element(part), view(part),
                                program_.moment(part, 0), program_.moment(part, 1)});
    }
    auto op = std::get<op::Normalise>(forward_op(program_, value));
    op.running_mean = program_.weights(value, 2);
    op.running_variance = program_.weights(value, 3);
    op.momentum = program_.node(value).momentum;
    program_.emit(first_measured < 0 ? Op(op) : op::BatchNorm{op, first_measured});
  }

  Lowering& program_;
  Activations activations_;
  Folding folding_;
  std::vector<bool> measured_;
};

}  // namespace

Op forward_op(Lowering& program, Value value) {
  const Node& node = program.node(value);
  const View y = program.view(program.values[value]);
  if (node.kind == NodeKind::input) {
    const Graph& graph = program.graph;
    if (node.flat)
      return op::AssembleRows{program.kind.batch, node.shape.channels, program.memory.feed,
                              y.row<float>(0)};
    return op::AssembleBatch{program.kind.batch,
                             graph.input_size(),
                             graph.normalisation.mean,
                             graph.normalisation.deviation,
                             program.memory.feed,
                             program.kind.element,
                             y.data,
                             program.kind.training ? program.options.augmentation : Augmentation{},
                             node.shape.channels};
  }
  const Shape input = program.shape(node.inputs[0]);
  const Element element = program.element(node.inputs[0]);
  const View x = program.view(program.values[node.inputs[0]]);
  const View second =
      node.inputs.size() == 2 ? program.view(program.values[node.inputs[1]]) : View{};
  switch (node.kind) {
    case NodeKind::convolution:
      return op::Convolution{program.convolution_shape(value), x.data, program.filter(value),
                             y.data};
    case NodeKind::depthwise:
      return op::Depthwise{input, node.window.stride, element, x, program.weights(value), y};
    case NodeKind::batch_norm:
      return op::Normalise{input,  element,         x, program.norm_terms(value),
                           second, node.activation, y};
    case NodeKind::group_norm:
      return op::GroupNorm{program.image_shape(value),
                           element,
                           std::max(node.groups, 1),
                           x,
                           program.weights(value, 0),
                           program.weights(value, 1),
                           node.epsilon,
                           second,
                           node.activation,
                           y,
                           program.group_statistics(value)};
    case NodeKind::activate:
      return op::Activate{input, element, node.curve, x, y};
    case NodeKind::scale:
      return op::Scale{program.image_shape(value), element, node.parameters.empty(), x,
                       program.factors(value),     y};
    case NodeKind::max_pool:
      return op::MaxPool{input, node.window, element, x, y, program.choices_of(value)};
    case NodeKind::average_pool:
      return op::AveragePool{input, node.window, element, x, y};
    case NodeKind::global_pool:
      return op::GlobalPool{input, element, x, y.row<float>(0)};
    case NodeKind::dropout:
      return op::Dropout{static_cast<int>(input.size()),
                         node.rate,
                         value,
                         program.memory.feed,
                         x.row<float>(0),
                         y.row<float>(0),
                         program.choices_of(value)};
    case NodeKind::dense:
      return op::MatrixProduct{
          input.batch, node.shape.channels,    input.channels, x.row<float>(0),
          false,       program.weights(value), true,           y.row<float>(0)};
    default:
      return op::Combine{
          input,  element,         x, node.parameters.empty() ? nullptr : program.weights(value),
          second, node.activation, y};
  }
}

/// The merged op rounds once, so the forward pass and recomputation must merge alike: the choice
/// depends on the graph alone.
void emit_forward(Lowering& program, Value value) {
  const Node& node = program.node(value);
  const bool merges = program.kind.fused && program.kind.training &&
                      works_in_place(program, value) && node.inputs == std::vector{value - 1} &&
                      !node.parameters.empty() && node.activation == Activation::relu &&
                      op::ConvolutionBiasRelu::takes(program.convolution_shape(value - 1));
  if (!merges) return program.emit(forward_op(program, value));
  Step& last = program.steps.back();
  last.op = op::ConvolutionBiasRelu{std::get<op::Convolution>(last.op), program.weights(value)};
  last.fuses_with_next = false;
}

void lower_forward(Lowering& program) {
  ForwardPass pass(program);
  for (Value value = 0; value < std::ssize(program.graph.nodes); ++value) {
    program.enter_layer(value);
    pass.lower(value);
  }
  program.leave_layers();
}

}  // namespace fedbench
