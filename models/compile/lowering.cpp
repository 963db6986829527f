#include "models/compile/lowering.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/error.hpp"
#include "models/compile/optimiser.hpp"
#include "models/compile/rewrite.hpp"

namespace fedbench {
namespace {

void check_limits(const Lowering& program, Value value) {
  const Shape shape = program.node(value).shape;
  if (shape.size() * program.kind.batch > std::numeric_limits<std::int32_t>::max()) {
    throw InputError(
        "a batch of {} maps of {}x{}x{} has more than 2^31 values: lower the batch or image size",
        program.kind.batch, shape.height, shape.width, shape.channels);
  }
  if (value > 0 && program.element(value) == Element::bfloat16 && shape.channels % 8 != 0) {
    throw InputError("bf16 needs channels in multiples of 8, not {}", shape.channels);
  }
}

}  // namespace

std::int64_t first_kept_gradient(const Graph& graph, const TrainingOptions& options,
                                 bool recompute) {
  const auto can_step_alone = [](const Parameter& parameter) {
    return parameter.storage != Storage::filter || parameter.count() % 8 == 0;
  };
  return recompute && !options.keep_gradients && options.regulariser.clip_norm == 0 &&
                 std::ranges::all_of(graph.parameters, can_step_alone)
             ? graph.filters_end
             : 0;
}

std::vector<Step> lower(const Graph& graph, const TrainingOptions& options, const StepKind& kind,
                        const Persistent& memory, Arena& arena) {
  Lowering program(graph, options, kind, memory, arena);
  lower_forward(program);
  const auto logits = static_cast<Value>(graph.nodes.size()) - 1;
  op::Loss loss{graph.loss, kind.batch, graph.nodes[logits].shape.channels,
                program.floats(program.values[logits]), memory.feed};
  if (!kind.training) {
    program.emit(loss);
    program.emit(op::Advance{kind.batch, memory.feed});
    return std::move(program.steps);
  }

  const Tensor dlogits = program.new_tensor(logits);
  loss.dlogits = program.floats(dlogits);
  program.emit(loss);
  program.emit(op::Advance{0, memory.feed, memory.clock, options.beta1, options.beta2});
  lower_backward(program, dlogits);
  // The optimiser reads the kept gradients, so no step may overlap with it, and the advance joins
  // them all. A cohort has no overlap, and its kernels need the feed's cursor until the end.
  if (kind.overlap > 0) program.emit(op::Advance{kind.batch, memory.feed});
  auto later_steps = static_cast<int>(program.steps.size());
  for (Step& step : program.steps) step.overlap = std::min(step.overlap, --later_steps);
  step_by_kept_gradients(program);
  if (kind.overlap == 0) program.emit(op::Advance{kind.batch, memory.feed});
  return std::move(program.steps);
}

Lowering::Lowering(const Graph& model, const TrainingOptions& training, const StepKind& step_kind,
                   const Persistent& persistent, Arena& arena)
    : graph(model),
      options(training),
      kind(step_kind),
      memory(persistent),
      readers(readers_of(model.nodes)),
      first_kept(first_kept_gradient(model, training, step_kind.recompute)),
      values(model.nodes.size()),
      moments(model.nodes.size(), -1),
      choices(model.nodes.size(), -1),
      arena_(arena) {
  const auto count = static_cast<Value>(graph.nodes.size());
  for (Value value = 0; value < count; ++value) {
    check_limits(*this, value);
    places.push_back({value, 0});
    needs_gradient_.push_back(
        (trained(value) && !node(value).parameters.empty()) ||
        std::ranges::any_of(node(value).inputs, [&](Value in) { return needs_gradient(in); }));
  }
  for (Value value = count - 1; value >= 0; --value) {
    if (node(value).kind != NodeKind::concat) continue;
    Place next = places[value];
    for (const Value part : node(value).inputs) {
      places[part] = next;
      next.first_channel += node(part).shape.channels;
    }
  }
}

Shape Lowering::shape(Value value) const {
  Shape batched = node(value).shape;
  batched.batch = kind.batch;
  return batched;
}

Element Lowering::element(Value value) const {
  return node(value).flat ? Element::float32 : kind.element;
}

ConvolutionShape Lowering::convolution_shape(Value value) const {
  const Node& layer = node(value);
  return {shape(layer.inputs[0]), layer.shape.channels, layer.window, layer.groups, kind.element};
}

Shape Lowering::image_shape(Value value) const {
  const Node& layer = node(value);
  const bool by_pixel = layer.kind == NodeKind::scale
                            ? layer.inputs.size() == 2 && !node(layer.inputs[1]).flat
                            : layer.groups == 0;
  return by_pixel ? Shape{shape(value).rows(), 1, 1, layer.shape.channels} : shape(value);
}

const float* Lowering::factors(Value value) {
  return node(value).parameters.empty() ? floats(values[node(value).inputs[1]]) : weights(value);
}

bool Lowering::trained(Value value) const {
  return kind.training && node(value).stage >= options.first_trained_stage;
}

Tensor Lowering::new_tensor(Value value) {
  const Element type = element(value);
  return {new_block(shape(value).size() * size_of(type)), 0, node(value).shape.channels, type};
}

Tensor Lowering::slice_of(Tensor whole, Value value) const {
  whole.first_channel += places[value].first_channel;
  return whole;
}

void Lowering::emit(const Op& op, int overlap) {
  steps.push_back({op, overlap, layer_});
  last_touched_ = std::exchange(touched_, {});
}

void Lowering::fuse_with_next() {
  steps.back().fuses_with_next = true;
  for (const int block : last_touched_) touch(block, 0);
}

std::byte* Lowering::touch(int block, std::size_t offset, int overlap) {
  touched_.push_back(block);
  const auto step = static_cast<int>(steps.size());
  return arena_.touch(block, offset, step, step + overlap);
}

View Lowering::view(const std::optional<Tensor>& tensor, int overlap) {
  if (!tensor) return {};
  return {touch(tensor->block, tensor->first_channel * size_of(tensor->element), overlap),
          tensor->stride};
}

std::uint8_t* Lowering::choices_of(Value value) {
  return choices[value] < 0 ? nullptr : reinterpret_cast<std::uint8_t*>(touch(choices[value], 0));
}

float* Lowering::moment(Value value, int which) {
  const auto [whole, first_channel] = places[value];
  const std::size_t channels = node(whole).shape.channels;
  if (moments[whole] < 0) moments[whole] = new_block(2 * channels * sizeof(float));
  return reinterpret_cast<float*>(
      touch(moments[whole], (which * channels + first_channel) * sizeof(float)));
}

op::NormTerms Lowering::norm_terms(Value value) {
  const Value x = node(value).inputs[0];
  const auto statistic = [&](int which) {
    return trained(value) ? moment(x, which) : weights(value, 2 + which);
  };
  return {statistic(0), statistic(1), weights(value, 0), weights(value, 1), node(value).epsilon};
}

float* Lowering::weights(Value value, int which) const {
  return displaced(memory.weights, parameter(value, which).offset);
}

float* Lowering::gradients(Value value, int which) const {
  return displaced(memory.gradients, parameter(value, which).offset - first_kept);
}

const void* Lowering::filter(Value value) const {
  if (kind.element == Element::float32) return weights(value);
  return displaced(memory.rounded_filters, parameter(value).offset);
}

}  // namespace fedbench
