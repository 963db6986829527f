// Smooth activations, and products with a factor for each channel.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/reference/evaluate.hpp"
#include "kernels/reference/matrix.hpp"

namespace fedbench::reference {
namespace {

/// A curve is g(x), or x * g(x), for a gate g that rises from 0 to 1.
struct Gate {
  double value;
  double derivative;
};

Gate gate_of(Curve curve, double x) {
  if (curve == Curve::silu || curve == Curve::sigmoid) {
    const double value = 1 / (1 + std::exp(-x));
    return {value, value * (1 - value)};
  }
  const double root = std::sqrt(2 / std::numbers::pi);
  if (curve == Curve::gelu)
    return {std::erfc(-x / std::numbers::sqrt2) / 2, std::exp(-x * x / 2) * root / 2};
  if (curve == Curve::gelu_tanh) {
    const double t = std::tanh(root * (x + 0.044715 * x * x * x));
    return {(1 + t) / 2, (1 - t * t) * root * (1 + 3 * 0.044715 * x * x) / 2};
  }
  return {std::clamp(x / 6 + 0.5, 0.0, 1.0), std::abs(x) < 3 ? 1.0 / 6 : 0};
}

bool is_gate_alone(Curve curve) { return curve == Curve::sigmoid || curve == Curve::hardsigmoid; }

Matrix factors_of(const auto& op, const float* factors) {
  return Matrix::load(op.by_image ? op.shape.batch : 1, op.shape.channels, Element::float32,
                      factors);
}

std::int64_t factor_row(const auto& op, std::int64_t row) {
  return op.by_image ? row / (op.shape.height * op.shape.width) : 0;
}

}  // namespace

void evaluate(const op::Activate& op) {
  Matrix y = Matrix::load(op.shape, op.element, op.x);
  y.for_each([&](auto row, auto channel) {
    const double x = y(row, channel);
    y(row, channel) = gate_of(op.curve, x).value * (is_gate_alone(op.curve) ? 1 : x);
  });
  y.store(op.element, op.y);
}

void evaluate(const op::ActivateGradient& op) {
  const Matrix x = Matrix::load(op.shape, op.element, op.x);
  const Matrix dy = Matrix::load(op.shape, op.element, op.dy);
  Matrix dx = Matrix::load(op.shape, op.element, op.addend);
  dx.for_each([&](auto row, auto channel) {
    const auto [value, derivative] = gate_of(op.curve, x(row, channel));
    dx(row, channel) +=
        dy(row, channel) *
        (is_gate_alone(op.curve) ? derivative : value + x(row, channel) * derivative);
  });
  dx.store(op.element, op.dx);
}

void evaluate(const op::Scale& op) {
  const Matrix factors = factors_of(op, op.factors);
  Matrix y = Matrix::load(op.shape, op.element, op.x);
  y.for_each(
      [&](auto row, auto channel) { y(row, channel) *= factors(factor_row(op, row), channel); });
  y.store(op.element, op.y);
}

void evaluate(const op::ScaleGradient& op) {
  const Matrix factors = factors_of(op, op.factors);
  const Matrix x = Matrix::load(op.shape, op.element, op.x);
  const Matrix dy = Matrix::load(op.shape, op.element, op.dy);
  Matrix dx = Matrix::load(op.shape, op.element, op.addend);
  Matrix dfactors = factors_of(op, nullptr);
  dx.for_each([&](auto row, auto channel) {
    dx(row, channel) += dy(row, channel) * factors(factor_row(op, row), channel);
    dfactors(factor_row(op, row), channel) += dy(row, channel) * x(row, channel);
  });
  dx.store(op.element, op.dx);
  dfactors.store(Element::float32, op.dfactors);
}

}  // namespace fedbench::reference
