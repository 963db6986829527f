// Each op's name, and its FLOPs and bytes by definition, whatever algorithm a back end uses.
#include <array>
#include <variant>

#include "kernels/ops.hpp"
#include "kernels/variants.hpp"

namespace fedbench {
namespace {

// In the order of Op's alternatives.
constexpr auto kNames = std::to_array<std::string_view>({
    "convolution",
    "convolution_bias_relu",
    "convolution_input_gradient",
    "convolution_weight_gradient",
    "depthwise",
    "depthwise_input_gradient",
    "depthwise_weight_gradient",
    "moments",
    "normalise",
    "normalise_gradient",
    "combine",
    "combine_gradient",
    "max_pool",
    "max_pool_gradient",
    "average_pool",
    "average_pool_gradient",
    "global_pool",
    "global_pool_gradient",
    "dropout",
    "matrix_product",
    "assemble_batch",
    "loss",
    "advance",
    "adam",
    "sgd",
    "round_to_bfloat16",
    "vote",
    "encode_update",
    "apply_update",
    "add_noise",
    "trimmed_mean",
    "squared_distances",
    "add_scaled",
    "correct_step",
    "train_mlps",
    "predict_mlps",
    "sum_mlp_updates",
    "score_predictions",
    "count_examples",
    "make_examples",
    "copy_rows",
    "group_norm",
    "group_norm_gradient",
    "assemble_rows",
    "sum_of_squares",
    "depthwise_bias_relu",
    "batch_norm",
    "fold_norm",
    "normalised_pool",
    "activate",
    "activate_gradient",
    "scale",
    "scale_gradient",
    "keep_largest",
    "quantise",
    "add_mask",
});
static_assert(kNames.size() == std::variant_size_v<Op>);

constexpr double kFloat = sizeof(float);

double values(const Shape& shape) { return static_cast<double>(shape.size()); }
double width(Element element) { return static_cast<double>(size_of(element)); }

/// Counts the operands that are set (not null, empty or false).
template <class... Operands>
double given(const Operands&... operands) {
  return (0.0 + ... + (operands ? 1.0 : 0.0));
}

/// The cost of `count` items that each take `flops` and `bytes`.
Cost each(double count, double flops, double bytes) { return {count * flops, count * bytes}; }
Cost operator+(const Cost& a, const Cost& b) { return {a.flops + b.flops, a.bytes + b.bytes}; }

Cost convolution(const ConvolutionShape& shape) {
  const auto weights = static_cast<double>(shape.weight_count());
  return {2 * weights * shape.output().rows(),
          (values(shape.input) + weights + values(shape.output())) * width(shape.element)};
}

/// The cost of a sliding window that takes `flops` per tap, for each output value.
Cost sliding(const Shape& input, const Window& window, Element element, double flops) {
  return each(values(input), 0, width(element)) + each(values(window.output(input, input.channels)),
                                                       flops * window.height * window.width,
                                                       width(element));
}

template <class DepthwiseOp>
Cost depthwise(const DepthwiseOp& op) {
  return sliding(op.input, op::depthwise_window(op.stride), op.element, 2) +
         each(9.0 * op.input.channels, 0, kFloat);
}

template <class MaxPoolOp>
Cost max_pool(const MaxPoolOp& op) {
  return sliding(op.input, op.window, op.element, 1) +
         each(values(op.window.output(op.input, op.input.channels)), 0, given(op.winners));
}

template <class GlobalPoolOp>
Cost global_pool(const GlobalPoolOp& op) {
  return each(values(op.input), 1, width(op.element)) +
         each(op.input.batch * op.input.channels, 0, kFloat);
}

template <class GradientOp>
Cost addend(const GradientOp& op) {
  return each(given(op.addend) * values(op.input), 1, width(op.element));
}

/// The cost of an optimiser that reads and writes `states` float32 values beside each weight.
Cost optimiser(const op::Trainables& trainables, double flops, double states) {
  const double rounded = trainables.element == Element::bfloat16 ? sizeof(Bfloat16) : 0;
  return each(static_cast<double>(trainables.count), flops,
              2 * (1 + states) * kFloat + width(trainables.element) + rounded);
}

Cost cost(const op::Convolution& op) { return convolution(op.shape); }
Cost cost(const op::ConvolutionBiasRelu& op) {
  const ConvolutionShape& shape = op.convolution.shape;
  return cost(op.convolution) + each(values(shape.output()), 1 + given(op.addend, op.relu),
                                     given(op.addend) * width(shape.element));
}
Cost cost(const op::ConvolutionInputGradient& op) {
  return convolution(op.shape) +
         each(given(op.accumulate) * values(op.shape.input), 1, width(op.shape.element));
}
Cost cost(const op::ConvolutionWeightGradient& op) { return convolution(op.shape); }
Cost cost(const op::Depthwise& op) { return depthwise(op); }
Cost cost(const op::DepthwiseBiasRelu& op) { return depthwise(op.depthwise); }
Cost cost(const op::DepthwiseInputGradient& op) { return depthwise(op) + addend(op); }
Cost cost(const op::DepthwiseWeightGradient& op) { return depthwise(op); }

Cost cost(const op::Moments& op) {
  return each(values(op.shape), 4, width(op.element)) + each(op.shape.channels, 0, 2 * kFloat);
}
Cost cost(const op::Normalise& op) {
  const double residual = given(op.residual);
  return each(values(op.shape), 3 + residual, (2 + residual) * width(op.element)) +
         each(op.shape.channels, 0, (4 + 4 * given(op.running_mean)) * kFloat);
}
Cost cost(const op::BatchNorm& op) {
  op::Moments moments{op.normalise.shape, op.normalise.element};
  moments.shape.channels -= op.first_measured;
  return cost(op.normalise) + Cost{cost(moments).flops, 0};
}
Cost cost(const op::FoldNorm& op) {
  return each(1.0 * op.filters * op.depth, 1, kFloat + width(op.element)) +
         each(op.filters, 5, 5 * kFloat);
}
Cost cost(const op::NormaliseGradient& op) {
  return each(values(op.shape), 9 + given(op.addend),
              (3 + given(op.y, op.addend, op.dresidual)) * width(op.element)) +
         each(op.shape.channels, 0, 6 * kFloat);
}
Cost cost(const op::GroupNorm& op) {
  const double residual = given(op.residual);
  return each(values(op.shape), 7 + residual, (2 + residual) * width(op.element));
}
Cost cost(const op::GroupNormGradient& op) {
  return each(values(op.shape), 9 + given(op.addend),
              (3 + given(op.y, op.addend, op.dresidual)) * width(op.element));
}
Cost cost(const op::Combine& op) {
  return each(values(op.shape), given(op.bias, op.addend),
              (2 + given(op.addend)) * width(op.element)) +
         each(op.shape.channels, 0, given(op.bias) * kFloat);
}
Cost cost(const op::CombineGradient& op) {
  return each(values(op.shape), given(op.addend, op.dbias),
              (1 + given(op.y, op.addend, op.dx)) * width(op.element)) +
         each(op.shape.channels, 0, given(op.dbias) * kFloat);
}

/// A curve counts as one operation, whatever it takes.
Cost cost(const op::Activate& op) { return each(values(op.shape), 1, 2 * width(op.element)); }
Cost cost(const op::ActivateGradient& op) {
  return each(values(op.shape), 2 + given(op.addend), (3 + given(op.addend)) * width(op.element));
}
Cost factors(const auto& op) {
  return each(1.0 * (op.by_image ? op.shape.batch : 1) * op.shape.channels, 0, kFloat);
}
Cost cost(const op::Scale& op) {
  return each(values(op.shape), 1, 2 * width(op.element)) + factors(op);
}
Cost cost(const op::ScaleGradient& op) {
  return each(values(op.shape), 3 + given(op.addend), (3 + given(op.addend)) * width(op.element)) +
         factors(op) + factors(op);
}

double values(const UpdateRows& updates) {
  return static_cast<double>(updates.count * updates.rows);
}
Cost cost(const op::KeepLargest& op) { return each(values(op.updates), 2, 5 * kFloat); }
Cost cost(const op::Quantise& op) { return each(values(op.updates), 7, 3 * kFloat); }
Cost cost(const op::AddMask& op) {
  return each(static_cast<double>(op.count), 0, 2 * sizeof(std::int64_t));
}

Cost cost(const op::MaxPool& op) { return max_pool(op); }
Cost cost(const op::MaxPoolGradient& op) { return max_pool(op) + addend(op); }
Cost cost(const op::AveragePool& op) { return sliding(op.input, op.window, op.element, 1); }
Cost cost(const op::NormalisedPool& op) {
  return cost(op.pool) + each(values(op.pool.input), 3, 0) +
         each(op.pool.input.channels, 0, 4 * kFloat);
}
Cost cost(const op::AveragePoolGradient& op) {
  return sliding(op.input, op.window, op.element, 1) + addend(op);
}
Cost cost(const op::GlobalPool& op) { return global_pool(op); }
Cost cost(const op::GlobalPoolGradient& op) { return global_pool(op) + addend(op); }

Cost cost(const op::Dropout& op) {
  return each(op.count, 1, 2 * kFloat + (op.mask != nullptr || op.given_mask != nullptr ? 1 : 0));
}
Cost cost(const op::MatrixProduct& op) {
  const double rows = op.rows;
  const double columns = op.columns;
  return {2 * rows * columns * op.depth, (rows * columns + (rows + columns) * op.depth) * kFloat};
}
/// Whether the pixels are grey is known only on the device; they count as one byte each.
Cost cost(const op::AssembleBatch& op) {
  return each(values({op.batch, op.size, op.size, 1}), op.channels * 2,
              1 + op.channels * width(op.element));
}
Cost cost(const op::AssembleRows& op) { return each(op.batch * op.width, 0, 2 * kFloat); }
Cost cost(const op::Loss& op) { return each(op.batch * op.outputs, 4, 2 * kFloat); }
Cost cost(const op::Advance& op) {
  return each(1, 0, 2 * sizeof(Feed::cursor)) + each(given(op.clock), 2, 2 * sizeof(*op.clock));
}

Cost cost(const op::Adam& op) { return optimiser(op.values, 13, 2); }
Cost cost(const op::Sgd& op) {
  return op.velocity == nullptr ? optimiser(op.values, 2, 0) : optimiser(op.values, 4, 1);
}
Cost cost(const op::SumOfSquares& op) {
  return each(static_cast<double>(op.count), 2, width(op.element));
}
Cost cost(const op::RoundToBfloat16& op) {
  return each(static_cast<double>(op.count), 0, kFloat + sizeof(Bfloat16));
}
Cost cost(const op::Vote& op) {
  return each(static_cast<double>(op.count), 2.0 * op.members, (op.members + 1) * kFloat) +
         each(op.members, 0, sizeof(double));
}

Cost cost(const op::EncodeUpdate& op) {
  return each(static_cast<double>(op.count), 3.0 * op.client_count,
              (op.client_count + given(op.base)) * kFloat +
                  (1 + given(op.accumulate)) * sizeof(std::int64_t));
}
Cost cost(const op::ApplyUpdate& op) {
  const double moments = moments_of(op.step.rule);
  return each(static_cast<double>(op.count), 2 + 5 * moments,
              (1 + given(op.base) + 2 * moments) * kFloat + sizeof(std::int64_t));
}
Cost cost(const op::AddNoise& op) {
  return each(static_cast<double>(op.count), 7, 2 * sizeof(std::int64_t));
}
Cost cost(const op::TrimmedMean& op) {
  return each(static_cast<double>(op.count), op.members - 2 * op.trim, (op.members + 1) * kFloat);
}
Cost cost(const op::SquaredDistances& op) {
  return each(static_cast<double>(op.count), 3.0 * op.members, (op.members + 1) * kFloat);
}
Cost cost(const op::AddScaled& op) {
  return each(static_cast<double>(op.count), 4, (1 + given(op.x, op.y, op.z)) * kFloat);
}
/// Only the device knows which terms are set, so this counts the proximal term alone.
Cost cost(const op::CorrectStep& op) {
  return each(static_cast<double>(op.count), 3, 2 * kFloat + 2 * width(op.element));
}

Cost cost(const op::CopyRows& op) {
  return each(1.0 * op.rows * static_cast<double>(op.count), given(op.scales), 2 * kFloat);
}

Cost cost(const op::TrainMlps& op) { return mlp_cost(op); }
Cost cost(const op::PredictMlps& op) { return mlp_cost(op); }
Cost cost(const op::SumMlpUpdates& op) { return mlp_cost(op); }
Cost cost(const op::ScorePredictions& op) { return mlp_cost(op); }
Cost cost(const op::CountExamples& op) { return mlp_cost(op); }
Cost cost(const op::MakeExamples& op) { return mlp_cost(op); }

}  // namespace

std::span<const std::string_view> op_names() { return kNames; }

std::string_view name_of(const Op& op) { return kNames.at(op.index()); }

Cost cost_of(const Op& op) {
  return std::visit([](const auto& alternative) { return cost(alternative); }, op);
}

}  // namespace fedbench
