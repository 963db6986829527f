// Batch normalisation, biases, sums and activations.
#include <cmath>
#include <limits>

#include "kernels/reference/evaluate.hpp"
#include "kernels/reference/matrix.hpp"

namespace fedbench::reference {
namespace {

double upper_bound(Activation activation) {
  return activation == Activation::relu6 ? 6 : std::numeric_limits<double>::infinity();
}

double activate(Activation activation, double value) {
  if (activation == Activation::none) return value;
  if (value < 0) return 0;
  return value > upper_bound(activation) ? upper_bound(activation) : value;
}

/// dy times the derivative at `value`, which may be from before or after the activation.
double pass_back(Activation activation, double value, double dy) {
  return activation == Activation::none || (value > 0 && value < upper_bound(activation)) ? dy : 0;
}

double deviation(const op::NormTerms& terms, std::int64_t channel) {
  return std::sqrt(double{terms.variance[channel]} + terms.epsilon);
}

/// (x - mean) / deviation.
Matrix standardised(Matrix x, const op::NormTerms& terms) {
  x.for_each([&](auto row, auto channel) {
    x(row, channel) = (x(row, channel) - terms.mean[channel]) / deviation(terms, channel);
  });
  return x;
}

void move_towards(float& running, double target, double momentum) {
  running = static_cast<float>((1 - momentum) * running + momentum * target);
}

}  // namespace

void evaluate(const op::Moments& op) {
  const Matrix x = Matrix::load(op.shape, op.element, op.x);
  const Matrix sums = x.column_sums();
  const double rows = op.shape.rows();
  Matrix mean(1, op.shape.channels);
  Matrix variance(1, op.shape.channels);
  mean.for_each([&](auto, auto channel) { mean(0, channel) = sums(0, channel) / rows; });
  x.for_each([&](auto row, auto channel) {
    const double distance = x(row, channel) - mean(0, channel);
    variance(0, channel) += distance * distance / rows;
  });
  mean.store(Element::float32, op.mean);
  variance.store(Element::float32, op.variance);
}

void evaluate(const op::Normalise& op) {
  const Matrix unit = standardised(Matrix::load(op.shape, op.element, op.x), op.terms);
  Matrix y = Matrix::load(op.shape, op.element, op.residual);
  y.for_each([&](auto row, auto channel) {
    const double norm = op.terms.gamma[channel] * unit(row, channel) + op.terms.beta[channel];
    y(row, channel) = activate(op.activation, norm + y(row, channel));
  });
  y.store(op.element, op.y);

  const double rows = op.shape.rows();
  if (op.running_mean == nullptr || rows == 1) return;
  for (int channel = 0; channel < op.shape.channels; ++channel) {
    move_towards(op.running_mean[channel], op.terms.mean[channel], op.momentum);
    move_towards(op.running_variance[channel], op.terms.variance[channel] * rows / (rows - 1),
                 op.momentum);
  }
}

void evaluate(const op::NormaliseGradient& op) {
  const Matrix unit = standardised(Matrix::load(op.shape, op.element, op.x), op.terms);
  const Matrix y = Matrix::load(op.shape, op.element, op.y);
  Matrix g = Matrix::load(op.shape, op.element, op.dy);
  Matrix dgamma(1, op.shape.channels);
  g.for_each([&](auto row, auto channel) {
    const double norm = op.terms.gamma[channel] * unit(row, channel) + op.terms.beta[channel];
    g(row, channel) = pass_back(op.activation, op.y ? y(row, channel) : norm, g(row, channel));
    dgamma(0, channel) += g(row, channel) * unit(row, channel);
  });
  const Matrix dbeta = g.column_sums();

  Matrix dx = Matrix::load(op.shape, op.element, op.addend);
  dx.for_each([&](auto row, auto channel) {
    const double through_moments =
        (dbeta(0, channel) + unit(row, channel) * dgamma(0, channel)) / op.shape.rows();
    dx(row, channel) += op.terms.gamma[channel] / deviation(op.terms, channel) *
                        (g(row, channel) - through_moments);
  });
  dx.store(op.element, op.dx);
  g.store(op.element, op.dresidual);
  dgamma.store(Element::float32, op.dgamma);
  dbeta.store(Element::float32, op.dbeta);
}

void evaluate(const op::Combine& op) {
  const Matrix bias = Matrix::load(1, op.shape.channels, Element::float32, op.bias);
  const Matrix addend = Matrix::load(op.shape, op.element, op.addend);
  Matrix y = Matrix::load(op.shape, op.element, op.x);
  y.for_each([&](auto row, auto channel) {
    y(row, channel) =
        activate(op.activation, y(row, channel) + bias(0, channel) + addend(row, channel));
  });
  y.store(op.element, op.y);
}

void evaluate(const op::CombineGradient& op) {
  const Matrix y = Matrix::load(op.shape, op.element, op.y);
  Matrix g = Matrix::load(op.shape, op.element, op.dy);
  Matrix dx = Matrix::load(op.shape, op.element, op.addend);
  g.for_each([&](auto row, auto channel) {
    g(row, channel) = pass_back(op.activation, y(row, channel), g(row, channel));
    dx(row, channel) += g(row, channel);
  });
  dx.store(op.element, op.dx);
  g.column_sums().store(Element::float32, op.dbias);
}

}  // namespace fedbench::reference
