// Every operation that a back end runs, as plain data. All pointers are device pointers.
//
// `element` is the type of an op's views and untyped pointers; arithmetic is float32 either way.
// An `addend` is optional, is added to the result, and may be the very view that receives it.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <variant>

#include "kernels/augmentation.hpp"
#include "kernels/mlp_ops.hpp"
#include "kernels/random.hpp"
#include "kernels/server_ops.hpp"
#include "kernels/survey_ops.hpp"
#include "kernels/tensor.hpp"

namespace fedbench {

/// The derivative is 1 strictly between the bounds (0, and 6 for relu6) and 0 elsewhere. The
/// forward pass propagates NaN, so that a diverged model cannot look healthy.
enum class Activation : std::uint8_t { none, relu, relu6 };

/// The activations that are no clamp, as PyTorch defines them. `gelu_tanh` is its approximation.
enum class Curve : std::uint8_t { silu, gelu, gelu_tanh, sigmoid, hardswish, hardsigmoid };
inline constexpr auto kCurveNames = std::to_array<std::string_view>(
    {"silu", "gelu", "gelu_tanh", "sigmoid", "hardswish", "hardsigmoid"});

/// The data and the position in it that a step reads its batch from. It lives in device memory, so
/// that a recorded step can be replayed on any batch of any data set.
struct Feed {
  const std::uint8_t* pixels = nullptr;  ///< [images, size, size, pixel_channels]
  const std::int32_t* labels = nullptr;  ///< [images]
  const std::int32_t* order = nullptr;   ///< Row i of the batch is image order[cursor + i].
  float* probabilities = nullptr;        ///< [order's length, classes], where predictions land.
  std::int32_t pixel_channels = 1;       ///< 1 or 3
  std::int32_t cursor = 0;
  RandomKey key;                         ///< For dropout and augmentation.
  double loss_sum = 0;                   ///< Over the images seen so far.
  const float* class_weights = nullptr;  ///< Optional: [classes], for the training loss.
  const float* rows = nullptr;           ///< A table's [samples, width], in place of `pixels`.
  std::int32_t end = 0;                  ///< The length of `order`, which only a cohort's ops read.
};

/// The optimiser's step count t, as the powers that Adam's bias correction needs.
struct OptimiserClock {
  double beta1_power = 1;
  double beta2_power = 1;
};

struct ConvolutionShape {
  Shape input;
  int filters = 1;
  Window window;
  int groups = 1;
  Element element = Element::float32;

  [[nodiscard]] Shape output() const { return window.output(input, filters); }
  /// Weights are [filters, window.height, window.width, input.channels / groups].
  [[nodiscard]] std::int64_t weight_count() const {
    return std::int64_t{filters} * window.height * window.width * (input.channels / groups);
  }
  auto operator<=>(const ConvolutionShape&) const = default;
};

enum class LossKind : std::uint8_t {
  softmax,  ///< Cross-entropy over one logit per class.
  binary,  ///< Binary cross-entropy on one logit z; the two classes get 1 - sigmoid(z), sigmoid(z).
};

namespace op {

/// Cross-correlation of packed tensors.
struct Convolution {
  ConvolutionShape shape;
  const void* x;
  const void* weights;
  void* y;
};
/// y = relu(convolution + addend + bias). A step for a GPU uses it in place of a Convolution and
/// the Combine or folded Normalise after it. Unlike those, it may turn a NaN into 0.
struct ConvolutionBiasRelu {
  Convolution convolution;
  const float* bias;
  const void* addend = nullptr;  ///< Packed, and never y itself.
  bool relu = true;

  /// Whether the op supports `shape`: cuDNN must have a precompiled tensor-core engine for it.
  static bool takes(const ConvolutionShape& shape) {
    return shape.groups == 1 && shape.filters % 8 == 0 &&
           (shape.input.channels % 8 == 0 || shape.input.channels == 3);
  }
};
struct ConvolutionInputGradient {
  ConvolutionShape shape;
  const void* dy;
  const void* weights;
  void* dx;
  bool accumulate = false;  ///< Add to dx.
  /// A hint that three in four of dy's values are zero, as after a max pool. Their products may be
  /// skipped, even with a factor that is not finite.
  bool sparse = false;
};
struct ConvolutionWeightGradient {
  ConvolutionShape shape;
  const void* x;
  const void* dy;
  void* dweights;
  bool sparse = false;  ///< As in ConvolutionInputGradient.
};

/// A 3x3 convolution of each channel alone, with padding 1 and stride 1 or 2. Its weights are
/// float32 [3, 3, channels].
struct Depthwise {
  Shape input;
  int stride;
  Element element;
  View x;
  const float* weights;
  View y;
};
/// y = after(depthwise(before(x)) + bias), for prediction on a GPU.
struct DepthwiseBiasRelu {
  Depthwise depthwise;
  Activation before;
  const float* bias;
  Activation after;
};
struct DepthwiseInputGradient {
  Shape input;
  int stride;
  Element element;
  View dy;
  const float* weights;
  View addend;
  View dx;
};
struct DepthwiseWeightGradient {
  Shape input;
  int stride;
  Element element;
  View x;
  View dy;
  float* dweights;
};
inline constexpr Window depthwise_window(int stride) { return {3, 3, stride, 1, 1}; }

/// Each channel's mean and biased variance.
struct Moments {
  Shape shape;
  Element element;
  View x;
  float* mean;
  float* variance;
};

/// The terms of gamma * (x - mean) / sqrt(variance + epsilon) + beta, per channel.
struct NormTerms {
  const float* mean;
  const float* variance;
  const float* gamma;
  const float* beta;
  float epsilon;
};

/// y = activation(norm(x) + residual). If `running_mean` is set and there is more than one row, the
/// running statistics move by `momentum` towards the mean and the unbiased variance.
struct Normalise {
  Shape shape;
  Element element;
  View x;
  NormTerms terms;
  View residual;  ///< Optional.
  Activation activation;
  View y;
  float* running_mean = nullptr;
  float* running_variance = nullptr;
  float momentum = 0.1F;
};

/// Moments and then Normalise, which a GPU does in one kernel if x is small. It writes the mean and
/// the variance of the channels from `first_measured` on, and reads the earlier ones.
struct BatchNorm {
  Normalise normalise;
  int first_measured;

  [[nodiscard]] FEDBENCH_PORTABLE Moments moments(int first) const {
    const Normalise& of = normalise;
    return {{of.shape.batch, of.shape.height, of.shape.width, of.shape.channels - first},
            of.element,
            {static_cast<std::byte*>(of.x.data) + first * size_of(of.element), of.x.stride},
            const_cast<float*>(of.terms.mean) + first,
            const_cast<float*>(of.terms.variance) + first};
  }
};

/// Folds a batch norm into the layer before it. With scale = gamma / sqrt(variance + epsilon) for
/// each filter, folded = weights * scale and bias = beta - mean * scale.
struct FoldNorm {
  int filters;
  int depth;       ///< The weights of one filter.
  bool depthwise;  ///< The weights are [depth, filters], and not [filters, depth].
  const float* weights;
  NormTerms terms;
  Element element;
  void* folded;
  float* bias;
};

/// The gradient of Moments and Normalise together. With g = dy * the activation's derivative, it
/// writes dbeta, dgamma, dx (plus addend) and dresidual = g. If the forward op had a residual, `y`
/// and `dresidual` are given and the derivative is read off y; otherwise both are left out and it
/// is recomputed from x.
struct NormaliseGradient {
  Shape shape;
  Element element;
  View x;
  NormTerms terms;
  Activation activation;
  View y;
  View dy;
  View addend;
  View dx;
  View dresidual;
  float* dgamma;
  float* dbeta;
};

/// y = activation(gamma * (x - mean) / sqrt(variance + epsilon) + beta + residual), with the mean
/// and the biased variance of each image's group of channels / groups neighbouring channels. With
/// one group, and each pixel as an image, it is a layer norm.
struct GroupNorm {
  Shape shape;
  Element element;
  int groups;
  View x;
  const float* gamma;
  const float* beta;
  float epsilon;
  View residual;  ///< Optional.
  Activation activation;
  View y;
  float* statistics;  ///< [batch, groups, 2] gets each mean and 1 / sqrt(variance + epsilon).
};

FEDBENCH_PORTABLE constexpr bool is_layer_norm(const Shape& shape, int groups) {
  return groups == 1 && shape.height * shape.width == 1;
}

/// With g = dy * the activation's derivative at y, it writes dbeta, dgamma, dx (plus addend) and
/// dresidual = g. y is left out where there is no activation, and dresidual is optional.
struct GroupNormGradient {
  Shape shape;
  Element element;
  int groups;
  View x;
  const float* gamma;
  const float* statistics;
  Activation activation;
  View y;
  View dy;
  View addend;
  View dx;
  View dresidual;
  float* dgamma;
  float* dbeta;
};

/// y = activation(x + bias + addend), with an optional bias: a copy, a sum or an activation alone.
/// y may be x.
struct Combine {
  Shape shape;
  Element element;
  View x;
  const float* bias;
  View addend;
  Activation activation;
  View y;
};

/// With g = dy * the activation's derivative at y: dx = g + addend, and dbias = g's column sums. dx
/// and dbias are each optional; y is left out where there is no activation.
struct CombineGradient {
  Shape shape;
  Element element;
  View y;
  Activation activation;
  View dy;
  View addend;
  View dx;
  float* dbias;
};

/// y = curve(x)
struct Activate {
  Shape shape;
  Element element;
  Curve curve;
  View x;
  View y;
};
struct ActivateGradient {
  Shape shape;
  Element element;
  Curve curve;
  View x;
  View dy;
  View addend;
  View dx;
};

/// y = x * factors, which are float32 [channels] or, `by_image`, [batch, channels].
struct Scale {
  Shape shape;
  Element element;
  bool by_image;
  View x;
  const float* factors;
  View y;
};
struct ScaleGradient {
  Shape shape;
  Element element;
  bool by_image;
  View x;
  const float* factors;
  View dy;
  View addend;
  View dx;
  float* dfactors;
};

/// Padding is ignored. `winners` (optional, packed, of y's shape) gets the first maximum's index in
/// its window, as row * window.width + column. A NaN counts as larger than every number.
struct MaxPool {
  Shape input;
  Window window;
  Element element;
  View x;
  View y;
  std::uint8_t* winners;
};
struct MaxPoolGradient {
  Shape input;
  Window window;
  Element element;
  View dy;
  const std::uint8_t* winners;
  View addend;
  View dx;
};

/// Padding counts as zeros: the divisor is always the window's area.
struct AveragePool {
  Shape input;
  Window window;
  Element element;
  View x;
  View y;
};
/// y = pool(activation(norm(x))), for prediction on a GPU. The window has no padding.
struct NormalisedPool {
  AveragePool pool;
  NormTerms terms;
  Activation activation;
};
struct AveragePoolGradient {
  Shape input;
  Window window;
  Element element;
  View dy;
  View addend;
  View dx;
};

/// The mean over each image, as float32 [batch, channels].
struct GlobalPool {
  Shape input;
  Element element;
  View x;
  float* y;
};
struct GlobalPoolGradient {
  Shape input;
  Element element;
  const float* dy;
  View addend;
  View dx;
};

/// y[i] = x[i] / (1 - rate) where feed.key.with(layer).with(cursor).uniform(i) >= rate, else 0. The
/// backward pass is the same op, applied to dy.
struct Dropout {
  int count;
  float rate;
  int layer;
  const Feed* feed;
  const float* x;
  float* y;
  std::uint8_t* mask = nullptr;  ///< Optional: gets 1 where a value is kept, and else 0.
  const std::uint8_t* given_mask = nullptr;  ///< Optional: replaces the random draws.
};

/// c [rows, columns] = a [rows, depth] times b [depth, columns], all packed, row-major float32.
/// A transposed operand is stored with its two dimensions swapped.
struct MatrixProduct {
  int rows;
  int columns;
  int depth;
  const float* a;
  bool transpose_a;
  const float* b;
  bool transpose_b;
  float* c;
};

/// y [batch, size, size, channels], packed, = (pixel / 255 - mean) / deviation for the feed's next
/// images. A grey pixel fills every channel, and a single channel gets a colour's ITU-R 601 luma.
/// Each image is first augmented by draw(row).
struct AssembleBatch {
  int batch;
  int size;
  std::array<float, 3> mean;
  std::array<float, 3> deviation;
  const Feed* feed;
  Element element;
  void* y;
  Augmentation augmentation;
  int channels = 3;  ///< 1 or 3

  /// An image's augmentation depends on its position in the epoch, not on the batch size. The key
  /// is that of layer 0, the input, so no dropout shares it.
  [[nodiscard]] FEDBENCH_PORTABLE AugmentationDraw draw(int row) const {
    return draw_augmentation(augmentation, size, feed->key.with(0).with(feed->cursor + row));
  }
};

/// y [batch, width] = the feed's next rows.
struct AssembleRows {
  int batch;
  int width;
  const Feed* feed;
  float* y;
};

/// Turns logits [batch, outputs] into probabilities. Without `dlogits` it writes them to the feed's
/// rows from `cursor` on, and reads no label. With it, it adds `batch` times the batch's mean loss
/// to loss_sum, and writes that mean's gradient. With class weights the mean is a weighted one, as
/// in PyTorch's cross_entropy: sum(weight * loss) / sum(weight).
struct Loss {
  LossKind kind;
  int batch;
  int outputs;
  const float* logits;
  Feed* feed;
  float* dlogits;
};

/// Ends a step: feed->cursor += batch and, if there is a clock, each power *= its beta.
struct Advance {
  int batch;
  Feed* feed;
  OptimiserClock* clock = nullptr;
  double beta1 = 0;
  double beta2 = 0;
};

/// What an optimiser updates: `count` values, a multiple of 8, on 16-byte boundaries. Where
/// `element` is bfloat16, so are the gradients, and `rounded` receives the new weights as bfloat16.
struct Trainables {
  std::int64_t count;
  float* weights;
  Element element;
  const void* gradients;
  Bfloat16* rounded;
};

/// One step of torch.optim.Adam; the clock has already been advanced to this step.
struct Adam {
  Trainables values;
  float* first_moment;
  float* second_moment;
  const OptimiserClock* clock;
  float learning_rate;
  double beta1;
  double beta2;
  float epsilon;
};

/// velocity = momentum * velocity + gradient; weight -= learning_rate * velocity.
struct Sgd {
  Trainables values;
  float* velocity;  ///< May be null where the momentum is 0, which spares two of five transfers.
  float learning_rate;
  float momentum;
};

/// *sum = the sum of x[i]^2, plus the old *sum if `accumulate` is set. The order of the additions
/// depends on `count` alone, which is a multiple of 8, on 16-byte boundaries.
struct SumOfSquares {
  std::int64_t count;
  Element element;
  const void* x;
  double* sum;
  bool accumulate;
};

/// y = x as bfloat16. `count` is a multiple of 8, on 16-byte boundaries.
struct RoundToBfloat16 {
  std::int64_t count;
  const float* x;
  Bfloat16* y;
};

/// y[i] = the sum over members m, in order and in double precision, of weights[m] * x[m, i].
/// Products are rounded before they are added, so every back end gives the same bits.
struct Vote {
  int members;
  std::int64_t count;
  const float* x;
  const double* weights;
  float* y;
};

}  // namespace op

using Op = std::variant<
    op::Convolution, op::ConvolutionBiasRelu, op::ConvolutionInputGradient,
    op::ConvolutionWeightGradient, op::Depthwise, op::DepthwiseInputGradient,
    op::DepthwiseWeightGradient, op::Moments, op::Normalise, op::NormaliseGradient, op::Combine,
    op::CombineGradient, op::MaxPool, op::MaxPoolGradient, op::AveragePool, op::AveragePoolGradient,
    op::GlobalPool, op::GlobalPoolGradient, op::Dropout, op::MatrixProduct, op::AssembleBatch,
    op::Loss, op::Advance, op::Adam, op::Sgd, op::RoundToBfloat16, op::Vote, op::EncodeUpdate,
    op::ApplyUpdate, op::AddNoise, op::TrimmedMean, op::SquaredDistances, op::AddScaled,
    op::CorrectStep, op::TrainMlps, op::PredictMlps, op::SumMlpUpdates, op::ScorePredictions,
    op::CountExamples, op::MakeExamples, op::CopyRows, op::GroupNorm, op::GroupNormGradient,
    op::AssembleRows, op::SumOfSquares, op::DepthwiseBiasRelu, op::BatchNorm, op::FoldNorm,
    op::NormalisedPool, op::Activate, op::ActivateGradient, op::Scale, op::ScaleGradient,
    op::KeepLargest, op::Quantise, op::AddMask>;

/// The op's type in snake case, such as "max_pool_gradient".
std::string_view name_of(const Op& op);

/// An op's work by definition: each operand is moved once, and a multiply-add is two FLOPs.
struct Cost {
  double flops = 0;
  double bytes = 0;
};
Cost cost_of(const Op& op);

}  // namespace fedbench
