// Smooth activations, and products with a factor for each channel.
#include <numbers>

#include "kernels/cpu/column_sums.hpp"
#include "kernels/cpu/fixed_dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/gates.cpp"
#include <hwy/foreach_target.h>
// This must follow that.
#include <hwy/contrib/math/math-inl.h>

#include "kernels/cpu/simd-inl.hpp"
#include "kernels/cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fedbench::cpu::HWY_NAMESPACE {
namespace {

/// A curve is g(x), or x * g(x), for a gate g that rises from 0 to 1.
struct Gate {
  Vector value;
  Vector derivative;
};

HWY_INLINE Gate logistic(Vector x) {
  const Vector odds = hn::Exp(kFloats, hn::Min(hn::Neg(x), spread(80)));
  const Vector value = hn::Div(spread(1), hn::Add(spread(1), odds));
  return {value, hn::Mul(hn::Mul(odds, value), value)};
}

/// Abramowitz and Stegun's 26.2.17, which is within 7.5e-8.
HWY_INLINE Gate normal(Vector x) {
  const Vector density =
      hn::Mul(hn::Exp(kFloats, hn::Mul(hn::Mul(x, x), spread(-0.5F))),
              spread(std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>));
  const Vector t = hn::Div(spread(1), hn::MulAdd(hn::Abs(x), spread(0.2316419F), spread(1)));
  Vector sum = spread(1.330274429F);
  for (const float term : {-1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F})
    sum = hn::MulAdd(sum, t, spread(term));
  const Vector tail = hn::Mul(hn::Mul(sum, t), density);
  return {hn::IfThenElse(hn::Lt(x, spread(0)), tail, hn::Sub(spread(1), tail)), density};
}

template <Curve curve>
HWY_INLINE Gate gate_of(Vector x) {
  if constexpr (curve == Curve::silu || curve == Curve::sigmoid) {
    return logistic(x);
  } else if constexpr (curve == Curve::gelu) {
    return normal(x);
  } else if constexpr (curve == Curve::gelu_tanh) {
    const Vector square = hn::Mul(x, x);
    const Gate gate =
        logistic(hn::Mul(x, hn::MulAdd(square, spread(kGeluCubic), spread(kGeluLinear))));
    return {gate.value, hn::Mul(gate.derivative,
                                hn::MulAdd(square, spread(3 * kGeluCubic), spread(kGeluLinear)))};
  } else {
    return {activate(kFloats, hn::MulAdd(x, spread(1.0F / 6), spread(0.5F)), {0, 1}),
            hn::IfThenElseZero(hn::Lt(hn::Abs(x), spread(3)), spread(1.0F / 6))};
  }
}

/// Runs an ActivateGradient or, with no dy, writes the curve itself to dx.
template <Curve curve, bool backward>
void apply_curve(const op::ActivateGradient& op) {
  for (int row = 0; row < op.shape.rows(); ++row) {
    const float* inputs = op.x.row<float>(row);
    const float* dy = row_of(op.dy, row);
    const float* addend = row_of(op.addend, row);
    auto* result = op.dx.row<float>(row);
    for_channels(op.shape.channels, [=](auto read, auto write) HWY_ATTR {
      const Vector x = read(inputs);
      const auto [value, derivative] = gate_of<curve>(x);
      if constexpr (backward) {
        const Vector slope = is_gate_alone(curve) ? derivative : hn::MulAdd(x, derivative, value);
        write(hn::MulAdd(read(dy), slope, addend == nullptr ? spread(0) : read(addend)), result);
      } else {  // Exp drops a NaN.
        write(is_gate_alone(curve) ? hn::IfThenElse(hn::Eq(x, x), value, x) : hn::Mul(x, value),
              result);
      }
    });
  }
}

template <bool backward>
constexpr std::array kCurves{
    apply_curve<Curve::silu, backward>,      apply_curve<Curve::gelu, backward>,
    apply_curve<Curve::gelu_tanh, backward>, apply_curve<Curve::sigmoid, backward>,
    apply_curve<Curve::hardswish, backward>, apply_curve<Curve::hardsigmoid, backward>};

/// The rows that share their factors.
int rows_of_factor(const auto& op) {
  return op.by_image ? op.shape.height * op.shape.width : op.shape.rows();
}

}  // namespace

void Activate(const op::Activate& op) {
  kCurves<false>.at(static_cast<std::size_t>(op.curve))(
      {op.shape, op.element, op.curve, op.x, {}, {}, op.y});
}

void ActivateGradient(const op::ActivateGradient& op) {
  kCurves<true>.at(static_cast<std::size_t>(op.curve))(op);
}

void Scale(const op::Scale& op) {
  for (int row = 0; row < op.shape.rows(); ++row) {
    const float* factors = op.factors + Index{row / rows_of_factor(op)} * op.shape.channels;
    const float* x = op.x.row<float>(row);
    auto* y = op.y.row<float>(row);
    for_channels(op.shape.channels, [=](auto read, auto write)
                                        HWY_ATTR { write(hn::Mul(read(x), read(factors)), y); });
  }
}

void ScaleGradient(const op::ScaleGradient& op) {
  const int span = rows_of_factor(op);
  for (int first = 0; first < op.shape.rows(); first += span) {
    const Index offset = Index{first / span} * op.shape.channels;
    const float* factors = op.factors + offset;
    ColumnSums sums(op.shape.channels);
    float* partial = sums.partial();
    for (int row = first; row < first + span; ++row, sums.end_row()) {
      const float* x = op.x.row<float>(row);
      const float* dy = op.dy.row<float>(row);
      const float* addend = row_of(op.addend, row);
      auto* dx = op.dx.row<float>(row);
      for_channels(op.shape.channels, [=](auto read, auto write) HWY_ATTR {
        const Vector g = read(dy);
        write(hn::MulAdd(g, read(x), read(partial)), partial);
        write(hn::MulAdd(g, read(factors), addend == nullptr ? spread(0) : read(addend)), dx);
      });
    }
    sums.write(op.dfactors + offset);
  }
}

}  // namespace fedbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fedbench::cpu {
FEDBENCH_DISPATCH(Activate)
FEDBENCH_DISPATCH(ActivateGradient)
FEDBENCH_DISPATCH(Scale)
FEDBENCH_DISPATCH(ScaleGradient)
}  // namespace fedbench::cpu
#endif
