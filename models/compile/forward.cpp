#include "models/compile/lowering.hpp"
#include "models/compile/rewrite.hpp"

namespace fedbench {
namespace {

class ForwardPass {
 public:
  explicit ForwardPass(Lowering& program)
      : program_(program),
        readers_(readers_of(program.graph.nodes)),
        measured_(program.graph.nodes.size()) {}

  void lower(Value value) {
    program_.values[value] = storage_for(value);
    const Node& node = program_.node(value);
    if (node.kind == NodeKind::input) {
      assemble_batch();
    } else if (node.kind == NodeKind::batch_norm) {
      batch_norm(value);
    } else if (node.kind != NodeKind::concat && !is_idle_dropout(value)) {
      program_.emit(single_op(value));
    }
  }

 private:
  [[nodiscard]] bool is_idle_dropout(Value value) const {
    return program_.node(value).kind == NodeKind::dropout && !program_.trained(value);
  }

  /// No gradient needs a convolution's output, so a bias or a sum may overwrite it.
  [[nodiscard]] bool works_in_place(Value value) const {
    const Node& node = program_.node(value);
    return node.kind == NodeKind::combine && program_.places[value].whole == value &&
           program_.node(node.inputs[0]).kind == NodeKind::convolution &&
           readers_[node.inputs[0]].size() == 1;
  }

  Tensor storage_for(Value value) {
    if (is_idle_dropout(value) || works_in_place(value)) {
      return program_.values[program_.node(value).inputs[0]];
    }
    const Value whole = program_.places[value].whole;
    if (program_.values[whole].block < 0) program_.values[whole] = program_.new_tensor(whole);
    return program_.slice_of(program_.values[whole], value);
  }

  View view(Value value) { return program_.view(program_.values[value]); }
  View second_input(const Node& node) {
    return node.inputs.size() == 2 ? view(node.inputs[1]) : View{};
  }

  void assemble_batch() {
    const Graph& graph = program_.graph;
    program_.emit(op::AssembleBatch{program_.kind.batch, graph.input_size(),
                                    graph.normalisation.mean, graph.normalisation.deviation,
                                    program_.memory.feed, program_.kind.element, view(0).data});
  }

  /// Each part of a concatenation is measured once, however many batch norms read it.
  void measure(Value value) {
    if (measured_[value]) return;
    measured_[value] = true;
    if (program_.node(value).kind == NodeKind::concat) {
      for (const Value part : program_.node(value).inputs) measure(part);
      return;
    }
    program_.emit(op::Moments{program_.shape(value), program_.element(value), view(value),
                              program_.moment(value, 0), program_.moment(value, 1)});
  }

  void batch_norm(Value value) {
    const Node& node = program_.node(value);
    const bool trained = program_.trained(value);
    if (trained) measure(node.inputs[0]);
    program_.emit(op::Normalise{program_.shape(value), program_.element(value),
                                view(node.inputs[0]), program_.norm_terms(value),
                                second_input(node), node.activation, view(value),
                                trained ? program_.weights(value, 2) : nullptr,
                                trained ? program_.weights(value, 3) : nullptr});
  }

  Op single_op(Value value) {
    const Node& node = program_.node(value);
    const Shape input = program_.shape(node.inputs[0]);
    const Element element = program_.element(node.inputs[0]);
    const View x = view(node.inputs[0]);
    const View y = view(value);
    switch (node.kind) {
      case NodeKind::convolution:
        return op::Convolution{program_.convolution_shape(value), x.data, program_.filter(value),
                               y.data};
      case NodeKind::depthwise:
        return op::Depthwise{input, node.window.stride, element, x, program_.weights(value), y};
      case NodeKind::max_pool:
        if (program_.needs_gradient(value)) {
          program_.winners[value] = program_.new_block(program_.shape(value).size());
        }
        return op::MaxPool{input, node.window, element, x, y, program_.winners_of(value)};
      case NodeKind::average_pool:
        return op::AveragePool{input, node.window, element, x, y};
      case NodeKind::global_pool:
        return op::GlobalPool{input, element, x, y.row<float>(0)};
      case NodeKind::dropout:
        return op::Dropout{static_cast<int>(input.size()), node.rate,       value,
                           program_.memory.feed,           x.row<float>(0), y.row<float>(0)};
      case NodeKind::dense:
        return op::MatrixProduct{
            input.batch, node.shape.channels,     input.channels, x.row<float>(0),
            false,       program_.weights(value), true,           y.row<float>(0)};
      default:
        return op::Combine{input,
                           element,
                           x,
                           node.parameters.empty() ? nullptr : program_.weights(value),
                           second_input(node),
                           node.activation,
                           y};
    }
  }

  Lowering& program_;
  std::vector<std::vector<Value>> readers_;
  std::vector<bool> measured_;
};

}  // namespace

void lower_forward(Lowering& program) {
  ForwardPass pass(program);
  for (Value value = 0; value < std::ssize(program.graph.nodes); ++value) {
    program.enter_layer(value);
    pass.lower(value);
  }
  program.leave_layers();
}

}  // namespace fedbench
