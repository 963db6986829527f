// The output layer for Workbench<Left::scalars>. The guard admits it once for each instruction set.
#if defined(FEDBENCH_MLP_HEAD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FEDBENCH_MLP_HEAD_INL
#undef FEDBENCH_MLP_HEAD_INL
#else
#define FEDBENCH_MLP_HEAD_INL
#endif

#include <span>

#include "kernels/cpu/mlp_step-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fedbench::cpu::HWY_NAMESPACE {

/// The layer's single unit would fill only one lane, so its inputs lie across the lanes instead.
class Head {
 public:
  using Layer = Workbench<Left::scalars>::Layer;

  Head(const Layer& in, int batch, int arrays)
      : in_(in),
        apart_(in.pitch + kLanes),
        state_(aligned_zeros(arrays * apart_)),
        dy_(aligned_zeros(round_up(batch, kLanes))) {}

  /// Fills one array of the state from the layer's part of a flat model.
  void set_array(int array, const float* model) const {
    float* values = state_.get() + array * apart_;
    std::fill(std::copy_n(model, in_.units, values), values + in_.pitch, 0.0F);
    store(spread(model[in_.units]), bias() + array * apart_);
  }

  void clear_moments() const { std::fill_n(state_.get() + apart_, 2 * apart_, 0.0F); }

  void get_weights(float* model) const { *std::copy_n(state_.get(), in_.units, model) = *bias(); }

  /// Computes the logits and the loss's gradient, writes in.dy if it is set, and steps the weights.
  template <class Step>
  HWY_NOINLINE void descend(std::span<const std::int32_t> batch, const Step& step) const {
    const auto rows = static_cast<int>(batch.size());
    float* dy = dy_.get();
    for (int row = 0; row < rows; ++row) dy[row] = static_cast<float>(batch[row] & 1);
    const Vector share = spread(1 / static_cast<float>(rows));
    Vector total = hn::Zero(kFloats);
    for (int row = 0; row < rows; row += kLanes) {
      const Vector error = hn::Sub(sigmoid(logits(row)), load(dy + row));
      const Vector dlogit =
          hn::IfThenElseZero(hn::FirstN(kFloats, rows - row), hn::Mul(error, share));
      store(dlogit, dy + row);
      total = hn::Add(total, dlogit);
    }
    for (int first = 0; first < in_.units; first += kLanes) descend_inputs(first, rows, step);
    // Every lane has the bias, which counts once in a norm.
    const int copies = std::is_same_v<Step, SquaredNorm> ? 1 : kLanes;
    step.apply(hn::IfThenElseZero(hn::FirstN(kFloats, copies), hn::SumOfLanes(kFloats, total)),
               bias(), apart_);
  }

 private:
  /// The bias is stored as a whole vector, with a copy in every lane.
  [[nodiscard]] float* bias() const { return state_.get() + in_.pitch; }

  /// The logits of the kLanes rows from `row` on.
  [[nodiscard]] HWY_INLINE Vector logits(int row) const {
    Vector sums[kLanes];
    HWY_UNROLL(16)
    for (Vector& sum : sums) sum = hn::Zero(kFloats);
    for (int first = 0; first < in_.units; first += kLanes) {
      const Vector weights = load(state_.get() + first);
      const float* values = in_.values + row * in_.stride + first;
      HWY_UNROLL(16)
      for (int r = 0; r < kLanes; ++r) {
        sums[r] = hn::MulAdd(weights, load(values + r * in_.stride), sums[r]);
      }
    }
    transpose_square(sums);
    Vector total = load(bias());
    HWY_UNROLL(16)
    for (const Vector& sum : sums) total = hn::Add(total, sum);
    return total;
  }

  /// The backward pass and step for kLanes inputs. Weights past the last input stay zero.
  template <class Step>
  HWY_INLINE void descend_inputs(int first, int rows, const Step& step) const {
    const Layer in = in_;
    const float* dy = dy_.get();
    const Vector weights = load(state_.get() + first);
    Vector gradient = hn::Zero(kFloats);
    for (Index row = 0, at = first; row < rows; ++row, at += in.stride) {
      const Vector dlogit = spread(dy[row]);
      const Vector values = load(in.values + at);
      gradient = hn::MulAdd(dlogit, values, gradient);
      if (in.dy != nullptr) store(gate(hn::Mul(dlogit, weights), values), in.dy + at);
    }
    step.apply(hn::IfThenElseZero(hn::FirstN(kFloats, in.units - first), gradient),
               state_.get() + first, apart_);
  }

  Layer in_;
  Index apart_;
  AlignedFloats state_;  ///< The weights and the bias, then the step's other arrays.
  AlignedFloats dy_;
};

}  // namespace fedbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
