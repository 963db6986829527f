// One optimiser step of a small network, on state that stays in cache. The guard admits this file
// once for each instruction set.
#if defined(FEDBENCH_MLP_STEP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FEDBENCH_MLP_STEP_INL
#undef FEDBENCH_MLP_STEP_INL
#else
#define FEDBENCH_MLP_STEP_INL
#endif

#include <array>
#include <limits>

#include "kernels/cpu/mlp_tiles-inl.hpp"
#include "kernels/mlp_order.hpp"

HWY_BEFORE_NAMESPACE();
namespace fedbench::cpu::HWY_NAMESPACE {

/// Adam with undamped moments, m = beta1 m + g and v = beta2 v + g^2, which saves two operations a
/// weight. Its bias corrections are then the sums of each beta's powers so far.
class AdamStep {
 public:
  /// The arrays of a network's state: the weights and their two moments.
  static constexpr int kArrays = 3;

  AdamStep(const op::TrainMlps& op, Vector powers1, Vector powers2)
      : beta1_(spread(static_cast<float>(op.schedule.beta1))),
        beta2_(spread(static_cast<float>(op.schedule.beta2))) {
    const MlpSchedule& schedule = op.schedule;
    const Vector scale = hn::Mul(hn::Sqrt(powers2), spread(kRefinesRoot ? 2 : 1));
    step_ = hn::Div(hn::Mul(spread(schedule.learning_rate), scale), powers1);
    epsilon_ = hn::Mul(spread(schedule.epsilon), scale);
  }

  /// A weight's two moments lie `apart` and twice `apart` after it.
  HWY_INLINE void apply(Vector gradient, float* weight, Index apart) const {
    const Quotient move = update_moments(gradient, weight, apart);
    store(hn::NegMulAdd(step_, hn::Div(move.above, move.below), load(weight)), weight);
  }

  /// Steps consecutive vectors of weights. Each pair shares one division, the slowest operation.
  template <int count>
  HWY_INLINE void apply(const Vector (&gradients)[count], float* weights, Index apart) const {
    HWY_UNROLL(4)
    for (int i = 0; i < count - 1; i += 2, weights += 2 * kLanes) {
      const Quotient one = update_moments(gradients[i], weights, apart);
      const Quotient two = update_moments(gradients[i + 1], weights + kLanes, apart);
      const Vector step = hn::Div(step_, hn::Mul(one.below, two.below));
      store(hn::NegMulAdd(step, hn::Mul(one.above, two.below), load(weights)), weights);
      store(hn::NegMulAdd(step, hn::Mul(two.above, one.below), load(weights + kLanes)),
            weights + kLanes);
    }
    if constexpr (count % 2 == 1) apply(gradients[count - 1], weights, apart);
  }

 private:
  struct Quotient {
    Vector above;
    Vector below;
  };

  /// Square roots and divisions share one slow unit. AVX-512's 14-bit reciprocal root avoids it,
  /// and one Newton step gives float precision. Other instruction sets' estimates vary by vendor.
  static constexpr bool kRefinesRoot = HWY_TARGET <= HWY_AVX3;

  HWY_INLINE Quotient update_moments(Vector gradient, float* weight, Index apart) const {
    const Vector first = hn::MulAdd(beta1_, load(weight + apart), gradient);
    const Vector second = hn::MulAdd(beta2_, load(weight + 2 * apart),
                                     hn::MulAdd(gradient, gradient, spread(kMlpLeastSquare)));
    store(first, weight + apart);
    store(second, weight + 2 * apart);
    return {first, denominator(second)};
  }

  /// sqrt(second) + epsilon, times 2 if kRefinesRoot; the constructor scales the step to match.
  [[nodiscard]] HWY_INLINE Vector denominator(Vector second) const {
    if constexpr (!kRefinesRoot) return hn::Add(hn::Sqrt(second), epsilon_);
    const Vector inverse = hn::ApproximateReciprocalSqrt(second);
    const Vector root = hn::Mul(second, inverse);
    return hn::MulAdd(root, hn::NegMulAdd(root, inverse, spread(3)), epsilon_);
  }

  Vector beta1_;
  Vector beta2_;
  Vector step_;
  Vector epsilon_;
};

/// Applies a StepCorrection, and then SGD or Adam.
class CorrectedStep {
 public:
  /// The state's arrays: the weights, two moments, the reference and the control variate.
  static constexpr int kArrays = 5;

  CorrectedStep(const op::TrainMlps& op, Vector powers1, Vector powers2)
      : adam_(op, powers1, powers2),
        clip_(spread(1)),
        correction_(op.correction),
        schedule_(op.schedule),
        proximal_(op.correction.reference == nullptr ? 0 : op.correction.proximal) {}

  [[nodiscard]] bool clips() const { return correction_.clip_norm > 0; }
  /// Takes the squared norm of each lane's gradient.
  void clip(Vector squares) {
    const Vector factor =
        hn::Div(spread(correction_.clip_norm), hn::Add(hn::Sqrt(squares), spread(1e-6F)));
    clip_ = hn::IfThenElse(hn::Gt(factor, spread(1)), spread(1), factor);
  }

  HWY_INLINE void apply(Vector gradient, float* weight, Index apart) const {
    const Vector gradients[1]{gradient};
    apply(gradients, weight, apart);
  }

  template <int count>
  HWY_INLINE void apply(const Vector (&gradients)[count], float* weights, Index apart) const {
    Vector corrected[count];
    HWY_UNROLL(8)
    for (int i = 0; i < count; ++i) {
      float* at = weights + i * kLanes;
      const Vector decayed =
          hn::MulAdd(spread(correction_.decay), load(at), hn::Mul(clip_, gradients[i]));
      corrected[i] =
          hn::MulAdd(spread(proximal_), hn::Sub(load(at), load(at + 3 * apart)), decayed);
      Vector weight = hn::MulAdd(spread(correction_.keep), load(at), load(at + 4 * apart));
      if (schedule_.sgd) {
        const Vector velocity =
            hn::MulAdd(spread(schedule_.momentum), load(at + apart), corrected[i]);
        store(velocity, at + apart);
        weight = hn::NegMulAdd(spread(schedule_.learning_rate), velocity, weight);
      }
      store(weight, at);
    }
    if (!schedule_.sgd) adam_.apply(corrected, weights, apart);
  }

 private:
  AdamStep adam_;
  Vector clip_;
  StepCorrection correction_;
  MlpSchedule schedule_;
  float proximal_;
};

/// Takes a step's place to add up the gradient's squares, for a clip. It changes no weight.
struct SquaredNorm {
  float* sums;  ///< [kLanes]

  HWY_INLINE void apply(Vector gradient, float* /*weight*/, Index /*apart*/) const {
    store(hn::MulAdd(gradient, gradient, load(sums)), sums);
  }
  template <int count>
  HWY_INLINE void apply(const Vector (&gradients)[count], float* weights, Index apart) const {
    for (const Vector& gradient : gradients) apply(gradient, weights, apart);
  }
};

/// A network with its optimiser's state and one batch's activations. With Left::vectors it holds
/// kLanes networks, one in each lane. With Left::scalars it holds one network without its last
/// layer (see Head), and a vector holds kLanes units of a layer.
///
/// A row of activations has a 1 before its values, and a layer's weights are [1 + inputs, outputs]
/// with the biases first, so a bias is a weight like any other.
template <Left left>
class Workbench {
 public:
  /// Floats from one value to the next.
  static constexpr int kCell = left == Left::vectors ? kLanes : 1;

  struct Layer {
    int units = 0;
    int vectors = 0;           ///< Vectors in one row of units.
    Index pitch = 0;           ///< Floats from one row of weights to the next.
    Index stride = 0;          ///< Floats from one row of `values` or `dy` to the next.
    float* weights = nullptr;  ///< The weights into this layer.
    float* values = nullptr;
    float* dy = nullptr;  ///< The loss's gradient by this layer's pre-activations.
  };

  Workbench(const MlpShape& shape, int batch, int arrays)
      : last_(shape.layers - (left == Left::scalars ? 1 : 0)) {
    // Register tiles, and Head's blocks of kLanes rows, run past the end of the batch.
    const int rows = batch + std::max(kMaxTileRows, kLanes);
    Index activations = 0;
    Index largest_weights = 0;
    for (int l = 0; l <= last_; ++l) {
      Layer& layer = layers_[l];
      layer.units = shape.widths[l];
      layer.vectors = divide_up(layer.units * kCell, kLanes);
      layer.pitch = layer.vectors * kLanes;
      layer.stride = kLanes + layer.pitch;
      activations += rows * layer.stride * (l == 0 ? 1 : 2);
      if (l == 0) continue;
      state_floats_ += (1 + layers_[l - 1].units) * layer.pitch;
      largest_weights = std::max(largest_weights, layer.pitch * layers_[l - 1].pitch);
    }
    const Index transposed = left == Left::scalars ? largest_weights : 0;
    memory_ = aligned_zeros(arrays * state_floats_ + transposed + activations);
    transposed_ = memory_.get() + arrays * state_floats_;
    place_layers(rows, transposed_ + transposed);
  }

  [[nodiscard]] int last() const { return last_; }
  /// Layer 0 is the inputs.
  [[nodiscard]] const Layer& layer(int index) const { return layers_[index]; }
  /// The weights, followed by the optimiser's other arrays, each of state_floats() floats.
  [[nodiscard]] float* state() const { return memory_.get(); }
  [[nodiscard]] Index state_floats() const { return state_floats_; }

  /// With Left::scalars, the weights into a layer as [outputs, the pitch of the layer before].
  const float* transposed_weights(int index) const {
    const Layer& in = layers_[index - 1];
    const Layer& out = layers_[index];
    transpose_matrix(out.weights + out.pitch, out.pitch, in.units, static_cast<int>(out.pitch),
                     transposed_, in.pitch);
    return transposed_;
  }

  /// Computes each layer's values from the inputs. With Left::vectors, the last layer's are logits.
  HWY_NOINLINE void forward(int rows) const {
    for (int l = 1; l <= last_; ++l) {
      const Layer& in = layers_[l - 1];
      const Layer& out = layers_[l];
      const Vector floor =
          spread(left == Left::vectors && l == last_ ? -std::numeric_limits<float>::infinity() : 0);
      multiply<left>(
          {in.values, in.stride, kCell, out.weights + out.pitch, out.pitch, kLanes, in.units,
           out.weights},
          rows, out.vectors,
          EachSum{[floor, values = out.values, stride = out.stride](Index r, Index c, Vector sum)
                      HWY_ATTR { store(rectify(sum, floor), values + r * stride + c * kLanes); }});
    }
  }

  /// Backpropagates from the last layer's dy, and applies `step` to every layer's weights.
  template <class Step>
  HWY_INLINE void descend(int rows, const Step& step) const {
    for (int l = last_; l > 1; --l) propagate(l, rows);
    if constexpr (left == Left::scalars && std::is_same_v<Step, SquaredNorm>) clear_padding(rows);
    for (int l = last_; l > 0; --l) update(l, rows, step);
  }

 private:
  /// Passes each row of a gradient tile from registers straight to the optimiser.
  template <class Step>
  struct ApplyStep {
    Step step;
    int inputs;
    float* weights;
    Index pitch;
    Index apart;

    template <int columns>
    HWY_INLINE void operator()(Index row, Index column, const Vector (&gradients)[columns]) const {
      if (row <= inputs) step.apply(gradients, weights + row * pitch + column * kLanes, apart);
    }
  };

  /// The units that fill a layer's last vector are copies. They affect nothing but a norm.
  void clear_padding(int rows) const {
    for (int l = 1; l <= last_; ++l) {
      const Layer& layer = layers_[l];
      for (float* dy = layer.dy; dy < layer.dy + rows * layer.stride; dy += layer.stride)
        std::fill(dy + layer.units, dy + layer.pitch, 0.0F);
    }
  }

  void place_layers(int rows, float* activations) {
    float* weights = state();
    for (int l = 0; l <= last_; ++l) {
      Layer& layer = layers_[l];
      layer.values = activations + kLanes;
      for (int row = 0; row < rows; ++row) store(spread(1), activations + row * layer.stride);
      activations += rows * layer.stride;
      if (l == 0) continue;
      layer.dy = activations;
      activations += rows * layer.stride;
      layer.weights = weights;
      weights += (1 + layers_[l - 1].units) * layer.pitch;
    }
  }

  HWY_NOINLINE void propagate(int index, int rows) const {
    const Layer& in = layers_[index - 1];
    const Layer& out = layers_[index];
    Factors factors{out.dy, out.stride, kCell,    out.weights + out.pitch,
                    kLanes, out.pitch,  out.units};
    if constexpr (left == Left::scalars) {
      factors.right = transposed_weights(index);
      factors.right_depth = in.pitch;
      factors.right_column = kLanes;
    }
    multiply<left>(factors, rows, in.vectors,
                   EachSum{[values = in.values, dy = in.dy, stride = in.stride](
                               Index r, Index c, Vector sum) HWY_ATTR {
                     const Index at = r * stride + c * kLanes;
                     store(gate(sum, load(values + at)), dy + at);
                   }});
  }

  template <class Step>
  HWY_NOINLINE void update(int index, int rows, const Step& step) const {
    const Layer& in = layers_[index - 1];
    const Layer& out = layers_[index];
    multiply<left>({in.values - kCell, kCell, in.stride, out.dy, out.stride, kLanes, rows},
                   1 + in.units, out.vectors,
                   ApplyStep<Step>{step, in.units, out.weights, out.pitch, state_floats_});
  }

  int last_;
  std::array<Layer, kMaxMlpLayers + 1> layers_;
  Index state_floats_ = 0;
  AlignedFloats memory_;
  float* transposed_ = nullptr;
};

}  // namespace fedbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
