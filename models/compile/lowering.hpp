// Turns a graph into the ops of one prediction or one training step.
#pragma once

#include <optional>
#include <vector>

#include "kernels/device.hpp"
#include "models/compile/arena.hpp"
#include "models/graph.hpp"
#include "models/training_options.hpp"

namespace fedbench {

/// The device memory that outlasts a step. Each array is indexed by Parameter::offset.
struct Persistent {
  float* weights = nullptr;
  Bfloat16* rounded_filters = nullptr;  ///< The filters in bfloat16; only for bf16.
  /// Starts at first_kept_gradient. In bf16, the filters' gradients are bfloat16, at the front.
  float* gradients = nullptr;
  float* first_moment = nullptr;  ///< Adam's first moment, or SGD's velocity.
  float* second_moment = nullptr;
  Feed* feed = nullptr;
  OptimiserClock* clock = nullptr;
  const StepCorrection* correction = nullptr;  ///< Null for a plain optimiser step.
  const std::string* layer_names = nullptr;    ///< For Step::layer, one for each node; or null.
  double* squared_norm = nullptr;              ///< The gradient's, for a clip.
  float* folded = nullptr;                     ///< See folding.hpp.
};

struct StepKind {
  bool training = false;
  int batch = 1;
  Element element = Element::float32;
  int overlap = 0;        ///< How many steps a weight gradient may run beside.
  bool recompute = true;  ///< As in StreamOptions.
  bool fused = false;     ///< Use a GPU's fused ops: op::BatchNorm, and those of folding.hpp.
};

/// The offset of the first weight whose gradient outlasts a step: 0, or the end of the filters.
std::int64_t first_kept_gradient(const Graph& graph, const TrainingOptions& options,
                                 bool recompute);

std::vector<Step> lower(const Graph& graph, const TrainingOptions& options, const StepKind& kind,
                        const Persistent& memory, Arena& arena);

/// A matrix in one of the arena's blocks.
struct Tensor {
  int block = -1;
  int first_channel = 0;
  int stride = 0;
  Element element = Element::float32;
};

/// The state that the forward and the backward pass share while their steps are emitted.
class Lowering {
 public:
  Lowering(const Graph& model, const TrainingOptions& training, const StepKind& step_kind,
           const Persistent& persistent, Arena& arena);

  const Graph& graph;
  const TrainingOptions& options;
  const StepKind& kind;
  const Persistent& memory;
  const std::vector<std::vector<Value>> readers;
  const std::int64_t first_kept;  ///< See first_kept_gradient.

  /// Where a value lies in the outermost concatenation that holds it; by default, in itself.
  struct Place {
    Value whole;
    int first_channel;
  };
  std::vector<Place> places;
  std::vector<Tensor> values;
  std::vector<int> moments;  ///< The arena block of a whole value's means, then variances; or -1.
  std::vector<int>
      choices;  ///< The block of an argmax, a mask or a group norm's statistics, or -1.
  std::vector<Step> steps;

  [[nodiscard]] const Node& node(Value value) const { return graph.nodes[value]; }
  [[nodiscard]] Shape shape(Value value) const;
  [[nodiscard]] Element element(Value value) const;
  [[nodiscard]] ConvolutionShape convolution_shape(Value value) const;
  /// The shape in which a group norm or a product's op sees its values. A layer norm, and a product
  /// of two maps, take each pixel for an image.
  [[nodiscard]] Shape image_shape(Value value) const;
  /// A product's factors.
  const float* factors(Value value);
  [[nodiscard]] bool trained(Value value) const;
  [[nodiscard]] bool needs_gradient(Value value) const { return needs_gradient_[value]; }

  int new_block(std::size_t bytes) { return arena_.create(bytes); }
  /// A new contiguous tensor with the value's shape and element type.
  Tensor new_tensor(Value value);
  [[nodiscard]] Tensor slice_of(Tensor whole, Value value) const;
  /// A packed tensor's values, in the shape of `value`.
  [[nodiscard]] Tensor reshaped(Tensor packed, Value value) const {
    packed.stride = node(value).shape.channels;
    return packed;
  }

  /// These give addresses for the step that is emitted next, and for `overlap` steps after it.
  View view(const std::optional<Tensor>& tensor, int overlap = 0);
  float* floats(const Tensor& tensor) { return static_cast<float*>(view(tensor).data); }
  std::uint8_t* choices_of(Value value);
  float* group_statistics(Value value) { return reinterpret_cast<float*>(choices_of(value)); }
  /// The batch's mean (0) or variance (1) of a value.
  float* moment(Value value, int which);
  op::NormTerms norm_terms(Value value);

  [[nodiscard]] const Parameter& parameter(Value value, int which = 0) const {
    return graph.parameters[node(value).parameters[which]];
  }
  [[nodiscard]] float* weights(Value value, int which = 0) const;
  [[nodiscard]] float* gradients(Value value, int which = 0) const;
  /// A convolution's weights, in the activations' element type.
  [[nodiscard]] const void* filter(Value value) const;

  /// The steps from now on belong to this node.
  void enter_layer(Value value) {
    layer_ = memory.layer_names == nullptr ? nullptr : memory.layer_names[value].c_str();
  }
  void leave_layers() { layer_ = nullptr; }
  void emit(const Op& op, int overlap = 0);
  /// Marks the last step with Step::fuses_with_next, and keeps the next from overwriting what it
  /// read.
  void fuse_with_next();

 private:
  std::byte* touch(int block, std::size_t offset, int overlap = 0);

  Arena& arena_;
  const char* layer_ = nullptr;
  std::vector<bool> needs_gradient_;
  std::vector<int> touched_;       ///< The blocks of the step that is emitted next.
  std::vector<int> last_touched_;  ///< The blocks of the step that was emitted last.
};

void lower_forward(Lowering& program);
/// The op that computes a value, with no effect on running statistics. The value must not be the
/// input or a concatenation.
Op forward_op(Lowering& program, Value value);
/// Emits forward_op, or merges it into the convolution that was emitted last.
void emit_forward(Lowering& program, Value value);
void lower_backward(Lowering& program, const Tensor& dlogits);

/// `base + offset`, but null stays null: while the arena is planned there is no memory yet.
template <class T>
T* displaced(T* base, std::int64_t offset) {
  return base == nullptr ? nullptr : base + offset;
}

}  // namespace fedbench
