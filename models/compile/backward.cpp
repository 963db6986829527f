#include <algorithm>

#include "models/compile/activations.hpp"
#include "models/compile/gradient_accumulator.hpp"
#include "models/compile/lowering.hpp"
#include "models/compile/optimiser.hpp"

namespace fedbench {
namespace {

class BackwardPass {
 public:
  BackwardPass(Lowering& program, const Tensor& dlogits)
      : program_(program), accumulator_(program), activations_(program) {
    accumulator_.give(static_cast<Value>(program.graph.nodes.size()) - 1, dlogits, false);
  }

  void lower(Value value) {
    std::optional<Tensor> dy = accumulator_.of(value);
    if (!dy || !program_.needs_gradient(value)) return;
    const NodeKind kind = program_.node(value).kind;
    if (kind == NodeKind::convolution || kind == NodeKind::dropout) dy = packed(value, *dy);
    activations_.restore_for(value);
    switch (kind) {
      case NodeKind::concat:
        return;
      case NodeKind::convolution:
        return convolution(value, *dy);
      case NodeKind::batch_norm:
      case NodeKind::group_norm:
        return norm(value, *dy);
      case NodeKind::combine:
        return combine(value, *dy);
      case NodeKind::activate:
        return activate(value, *dy);
      case NodeKind::scale:
        return scale(value, *dy);
      case NodeKind::dropout:
        return dropout(value, *dy);
      case NodeKind::dense:
        return dense(value, *dy);
      default:
        if (pools_activation(program_, value)) return pooled_activation(value, *dy);
        return windowed(value, input_of(value), *dy);
    }
  }

 private:
  View view(const std::optional<Tensor>& tensor) { return program_.view(tensor); }
  /// A view that stays valid while a weight gradient runs beside later steps (Step::overlap).
  View held(const Tensor& tensor) { return program_.view(tensor, program_.kind.overlap); }
  [[nodiscard]] Value input_of(Value value) const { return program_.node(value).inputs[0]; }

  Tensor packed(Value value, const Tensor& dy) {
    const Shape shape = program_.shape(value);
    if (dy.stride == shape.channels) return dy;
    const Tensor copy = program_.new_tensor(value);
    program_.emit(op::Combine{shape, dy.element, view(dy), nullptr, {}, {}, view(copy)});
    return copy;
  }

  /// For an op that always writes an input's gradient.
  GradientAccumulator::Target target_or_spare(Value x) {
    if (program_.needs_gradient(x)) return accumulator_.target(x);
    return {{}, program_.new_tensor(x)};
  }

  /// Whether a value's only reader is a max pool with a stride, perhaps after a bias or an
  /// activation. Then about one in four of its values gets a gradient, at most.
  [[nodiscard]] bool has_sparse_gradient(Value value) const {
    if (program_.readers[value].size() != 1) return false;
    const Value reader = program_.readers[value].front();
    const Node& node = program_.node(reader);
    if (node.kind == NodeKind::combine) return has_sparse_gradient(reader);
    return node.kind == NodeKind::max_pool && node.window.stride > 1;
  }

  void convolution(Value value, const Tensor& dy) {
    const Value x = input_of(value);
    const ConvolutionShape shape = program_.convolution_shape(value);
    const bool sparse = has_sparse_gradient(value);
    WeightGradient dweights(program_, value, program_.kind.overlap);
    program_.emit(op::ConvolutionWeightGradient{shape, held(program_.values[x]).data, held(dy).data,
                                                dweights.address(), sparse},
                  program_.kind.overlap);
    if (program_.needs_gradient(x)) {
      const bool accumulate = accumulator_.of(x) && !accumulator_.is_shared(x);
      const Tensor dx = accumulate ? accumulator_.target(x).result : program_.new_tensor(x);
      program_.emit(op::ConvolutionInputGradient{shape, view(dy).data, program_.filter(value),
                                                 view(dx).data, accumulate, sparse});
      if (!accumulate) accumulator_.give(x, dx, false);
    }
    dweights.use_up();
  }

  void norm(Value value, const Tensor& dy) {
    const Node& node = program_.node(value);
    const Value x = input_of(value);
    const bool has_residual = node.inputs.size() == 2;
    const auto [addend, dx] = target_or_spare(x);
    // With no activation the residual's gradient is dy itself.
    std::optional<Tensor> y;
    std::optional<Tensor> dresidual;
    const bool by_group = node.kind == NodeKind::group_norm;
    if (node.activation != Activation::none) {
      if (has_residual || by_group) y = program_.values[value];
      if (has_residual) dresidual = program_.new_tensor(value);
    }
    if (by_group) {
      program_.emit(op::GroupNormGradient{
          program_.image_shape(value), dy.element, std::max(node.groups, 1),
          view(program_.values[x]), program_.weights(value), program_.group_statistics(value),
          node.activation, view(y), view(dy), view(addend), view(dx), view(dresidual),
          program_.gradients(value, 0), program_.gradients(value, 1)});
    } else {
      program_.emit(op::NormaliseGradient{
          program_.shape(value), dy.element, view(program_.values[x]), program_.norm_terms(value),
          node.activation, view(y), view(dy), view(addend), view(dx), view(dresidual),
          program_.gradients(value, 0), program_.gradients(value, 1)});
    }
    if (has_residual) accumulator_.give(node.inputs[1], dresidual.value_or(dy), !dresidual);
  }

  void combine(Value value, const Tensor& dy) {
    const Node& node = program_.node(value);
    float* dbias = node.parameters.empty() ? nullptr : program_.gradients(value);
    const auto emit = [&](View y, View addend, View dx) {
      program_.emit(op::CombineGradient{program_.shape(value), dy.element, y, node.activation,
                                        view(dy), addend, dx, dbias});
    };
    Tensor dsum = dy;
    if (node.activation == Activation::none) {
      if (!node.parameters.empty()) emit({}, {}, {});
    } else if (node.inputs.size() == 1 && program_.needs_gradient(input_of(value))) {
      const auto [addend, dx] = accumulator_.target(input_of(value));
      return emit(view(program_.values[value]), view(addend), view(dx));
    } else {
      dsum = program_.new_tensor(value);
      emit(view(program_.values[value]), {}, view(dsum));
    }
    for (const Value term : node.inputs) accumulator_.give(term, dsum, true);
  }

  void activate(Value value, const Tensor& dy) {
    const Value x = input_of(value);
    const auto [addend, dx] = accumulator_.target(x);
    program_.emit(op::ActivateGradient{program_.shape(value), dy.element,
                                       program_.node(value).curve, view(program_.values[x]),
                                       view(dy), view(addend), view(dx)});
  }

  void scale(Value value, const Tensor& dy) {
    const std::vector<Value>& inputs = program_.node(value).inputs;
    const auto [addend, dx] = target_or_spare(inputs[0]);
    std::optional<Tensor> dfactors;
    if (inputs.size() == 2) dfactors = program_.new_tensor(inputs[1]);
    program_.emit(op::ScaleGradient{
        program_.image_shape(value), dy.element, dfactors.has_value(),
        view(program_.values[inputs[0]]), program_.factors(value), view(dy), view(addend), view(dx),
        dfactors ? program_.floats(*dfactors) : program_.gradients(value)});
    if (dfactors) accumulator_.give(inputs[1], *dfactors, false);
  }

  void dropout(Value value, const Tensor& dy) {
    if (program_.node(value).rate == 0) {
      return accumulator_.give(input_of(value), program_.reshaped(dy, input_of(value)),
                               accumulator_.is_shared(value));
    }
    const Tensor dx = program_.new_tensor(value);
    program_.emit(op::Dropout{static_cast<int>(program_.shape(value).size()),
                              program_.node(value).rate, value, program_.memory.feed,
                              program_.floats(dy), program_.floats(dx), nullptr,
                              program_.choices_of(value)});
    accumulator_.give(input_of(value), dx, false);
  }

  void dense(Value value, const Tensor& dy) {
    const Value x = input_of(value);
    const int batch = program_.kind.batch;
    const int inputs = program_.shape(x).channels;
    const int outputs = program_.shape(value).channels;
    if (program_.needs_gradient(x)) {
      const Tensor dx = program_.new_tensor(x);
      program_.emit(op::MatrixProduct{batch, inputs, outputs, program_.floats(dy), false,
                                      program_.weights(value), false, program_.floats(dx)});
      accumulator_.give(x, dx, false);
    }
    WeightGradient dweights(program_, value, 0);
    program_.emit(op::MatrixProduct{outputs, inputs, batch, program_.floats(dy), true,
                                    program_.floats(program_.values[x]), false,
                                    static_cast<float*>(dweights.address())});
    dweights.use_up(true);
  }

  /// The gradient of a max pool and of the activation before it, which then needs no op of its own.
  void pooled_activation(Value pool, const Tensor& dy) {
    const Value activated = input_of(pool);
    const Node& node = program_.node(activated);
    const Tensor gated = program_.new_tensor(pool);
    program_.emit(
        op::CombineGradient{program_.shape(pool),
                            dy.element,
                            view(program_.values[pool]),
                            node.activation,
                            view(dy),
                            {},
                            view(gated),
                            node.parameters.empty() ? nullptr : program_.gradients(activated)});
    windowed(pool, input_of(activated), gated);
  }

  /// The backward pass of a depthwise convolution or a pool. The gradient goes to `x`.
  void windowed(Value value, Value x, const Tensor& dy) {
    const Node& node = program_.node(value);
    const Shape input = program_.shape(x);
    const Element element = program_.element(x);
    if (node.kind == NodeKind::depthwise) {
      program_.emit(
          op::DepthwiseWeightGradient{input, node.window.stride, element, held(program_.values[x]),
                                      held(dy), program_.gradients(value)},
          program_.kind.overlap);
    }
    if (!program_.needs_gradient(x)) return;
    const GradientAccumulator::Target target = accumulator_.target(x);
    const View addend = view(target.addend);
    const View dx = view(target.result);
    if (node.kind == NodeKind::depthwise) {
      program_.emit(op::DepthwiseInputGradient{input, node.window.stride, element, view(dy),
                                               program_.weights(value), addend, dx});
    } else if (node.kind == NodeKind::max_pool) {
      program_.emit(op::MaxPoolGradient{input, node.window, element, view(dy),
                                        program_.choices_of(value), addend, dx});
    } else if (node.kind == NodeKind::average_pool) {
      program_.emit(op::AveragePoolGradient{input, node.window, element, view(dy), addend, dx});
    } else {
      program_.emit(op::GlobalPoolGradient{input, element, program_.floats(dy), addend, dx});
    }
  }

  Lowering& program_;
  GradientAccumulator accumulator_;
  Activations activations_;
};

}  // namespace

void lower_backward(Lowering& program, const Tensor& dlogits) {
  BackwardPass pass(program, dlogits);
  for (auto value = static_cast<Value>(program.graph.nodes.size()) - 1; value > 0; --value) {
    program.enter_layer(value);
    pass.lower(value);
  }
  program.leave_layers();
}

}  // namespace fedbench
