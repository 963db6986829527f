// A model as a static graph: what it computes, and where each tensor lies in its flat weights.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "kernels/ops.hpp"

namespace fedbench {

enum class Role : std::uint8_t { weight, norm_weight, running_statistic };

/// How a tensor is stored in the flat weights, given its shape in PyTorch.
enum class Storage : std::uint8_t {
  plain,      ///< PyTorch's own layout.
  filter,     ///< PyTorch's [out, in, height, width] as [out, height, width, in].
  depthwise,  ///< PyTorch's [channels, 1, 3, 3] as [3, 3, channels].
};

/// What a tensor is to its layer, which decides how it is initialised.
enum class Part : std::uint8_t { kernel, matrix, bias, gamma, beta, mean, variance, scale };

struct Parameter {
  std::string name;                 ///< The key in timm's state dict.
  std::vector<std::int64_t> shape;  ///< The shape in PyTorch.
  Part part = Part::kernel;
  Storage storage = Storage::plain;
  int stage = 0;
  std::int64_t offset = 0;  ///< The start in the flat weights; a multiple of kParameterAlignment.
  bool starts_at_zero = false;
  double start_bound = 0;  ///< If above 0, it starts uniform within this.
  /// The shape in a model file, where that has the same values with other dimensions of 1, or
  /// joined.
  std::vector<std::int64_t> file_shape;

  [[nodiscard]] std::int64_t count() const;
  [[nodiscard]] Role role() const;
};

/// Tensors start on multiples of this many values. The gaps between them hold zeros.
inline constexpr std::int64_t kParameterAlignment = 16;

enum class NodeKind : std::uint8_t {
  input,
  convolution,
  depthwise,
  batch_norm,  ///< activation(norm(inputs[0]) + inputs[1]), the second being optional.
  combine,     ///< activation(inputs[0] + bias + inputs[1]), the last two being optional.
  max_pool,
  average_pool,
  global_pool,
  concat,
  dropout,
  dense,
  group_norm,  ///< As batch_norm, with gamma and beta alone. With 0 groups it is a layer norm.
  activate,    ///< curve(inputs[0])
  scale,       ///< inputs[0] times a parameter, or times inputs[1], which is flat or of its shape.
};

/// A node, and the one value that it produces, as its index in Graph::nodes.
using Value = int;

struct Node {
  NodeKind kind = NodeKind::input;
  std::vector<Value> inputs;
  Shape shape;        ///< The output's shape, for a batch of one.
  bool flat = false;  ///< A table's rows, and values from global pooling on, are float32 in every
                      ///< precision.
  int stage = 0;
  /// Indices in Graph::parameters: the weights or the bias, or gamma, beta, mean and variance.
  std::vector<int> parameters;
  Window window;
  int groups = 1;
  Activation activation = Activation::none;
  float epsilon = 0;
  float rate = 0;         ///< The dropout rate.
  float momentum = 0.1F;  ///< A batch norm's.
  Curve curve = Curve::silu;
};

/// An image's channels become (pixel / 255 - mean) / deviation. A single channel takes the first
/// values.
struct Normalisation {
  std::array<float, 3> mean{0, 0, 0};
  std::array<float, 3> deviation{1, 1, 1};
};

struct Graph {
  std::vector<Node> nodes;  ///< Each after its inputs; the input first and the logits last.
  std::vector<Parameter> parameters;
  Normalisation normalisation;
  LossKind loss = LossKind::softmax;
  int stages = 1;      ///< The last one is the head.
  std::string layers;  ///< See ModelSpec::layers.

  /// The flat weights are three ranges, each in the graph's order: [0, filters_end) has the filters
  /// of Storage::filter, [filters_end, trainable_end) all else that is trainable, and
  /// [trainable_end, size) the running statistics.
  std::int64_t filters_end = 0;
  std::int64_t trainable_end = 0;
  std::int64_t size = 0;

  [[nodiscard]] int input_size() const { return nodes.front().shape.height; }
  [[nodiscard]] int classes() const {
    return loss == LossKind::binary ? 2 : nodes.back().shape.channels;
  }
  /// The number of trainable values, as PyTorch counts them.
  [[nodiscard]] std::int64_t parameter_count() const;
  /// False if a map is flattened, dropped out or a factor, which those ops take only as float32, or
  /// if the image goes to anything but a convolution.
  [[nodiscard]] bool supports_bf16() const;
  /// The FLOPs of the convolutions and dense layers, for one image.
  [[nodiscard]] double forward_flops() const;
};

}  // namespace fedbench
