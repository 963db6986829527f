// Declares a model layer by layer, inferring the shapes.
#pragma once

#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "models/graph.hpp"
#include "models/model_variant.hpp"

namespace fedbench {

/// A square window.
inline Window square(int size, int stride = 1, int pad = 0) {
  return {size, size, stride, pad, pad};
}

/// `channels` times `width`, rounded up to a multiple of 8.
inline int scaled(int channels, double width) {
  constexpr double kSlack = 1e-9;  // A product that is whole in decimal may be over it in binary.
  return 8 * static_cast<int>(std::ceil(channels * width / 8 * (1 - kSlack)));
}

/// `name` is a layer's path in timm; its tensors are name + ".weight" and so on. A window that does
/// not fit its input is an InputError.
class GraphBuilder {
 public:
  explicit GraphBuilder(int input_size, Normalisation normalisation = {},
                        ModelVariant variant = {});

  [[nodiscard]] static Value input() { return 0; }
  [[nodiscard]] int channels(Value value) const;
  [[nodiscard]] const Node& node(Value value) const { return graph_.nodes.at(value); }
  /// The tensors so far, in the order of their declaration.
  [[nodiscard]] std::span<Parameter> parameters() { return graph_.parameters; }
  [[nodiscard]] const ModelVariant& variant() const { return variant_; }
  /// Layers from here on belong to a new stage: the unit that transfer learning freezes.
  void next_stage() { ++graph_.stages; }

  /// With `groups` equal to the channels, the convolution is depthwise.
  Value convolution(const std::string& name, Value x, int filters, Window window, int groups = 1);
  /// Adds name + ".bias" to each channel.
  Value bias(const std::string& name, Value x);
  /// A group norm, if the variant has groups.
  Value batch_norm(const std::string& name, Value x, float epsilon = 1e-5F, float momentum = 0.1F);
  Value group_norm(const std::string& name, Value x, int groups, float epsilon = 1e-5F);
  /// Normalises each pixel over its channels.
  Value layer_norm(const std::string& name, Value x, float epsilon = 1e-5F) {
    return group_norm(name, x, 0, epsilon);
  }
  Value activate(Value x, Curve curve);
  /// Multiplies each channel by its value of name + ".weight", which starts at 1.
  Value scale(const std::string& name, Value x);
  /// Multiplies by a value of the same shape, or by a flat one with a factor for each channel.
  Value multiply(Value x, Value factors);
  Value relu(Value x);
  Value relu6(Value x);
  Value add(Value first, Value second);
  /// Joins along the channels. Growing a value, as in `x = concat({x, more})`, never recopies x.
  Value concat(const std::vector<Value>& parts);
  Value max_pool(Value x, Window window);
  /// Padding counts as zeros.
  Value average_pool(Value x, Window window);
  /// Global average pooling. A value that is flat already passes unchanged.
  Value global_pool(Value x);
  /// A feature map as one vector. A model with this, or with dropout on a map, cannot run in bf16.
  Value flatten(Value x);
  Value dropout(Value x, float rate);
  /// A linear layer. It must follow `global_pool` or `flatten`.
  Value dense(const std::string& name, Value x, int outputs, bool with_bias = true);

  /// Makes the weight of the convolution or batch norm `layer` start at zero, so that a residual
  /// block starts as its shortcut alone. Returns `layer`.
  Value start_at_zero(Value layer);
  /// Every filter, matrix and bias starts as in PyTorch's layers: uniform within 1 / sqrt(fan-in).
  void start_as_torch() { starts_as_torch_ = true; }

  /// The last layer declared gives the logits. Fuses what it can and lays out the weights.
  Graph finish(LossKind loss = LossKind::softmax) &&;

 private:
  Node& append(NodeKind kind, std::vector<Value> inputs);
  Value slide(NodeKind kind, Value x, Window window, int channels);
  void attach(std::string name, std::vector<std::int64_t> shape, Part part,
              Storage storage = Storage::plain);
  [[nodiscard]] Value last() const { return static_cast<Value>(graph_.nodes.size()) - 1; }

  Graph graph_;
  ModelVariant variant_;
  bool starts_as_torch_ = false;
};

}  // namespace fedbench
