// Batch and group normalisation, biases, sums and activations.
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

/// The index of a value's image and group among [batch, groups].
std::int64_t group_of(const auto& op, std::int64_t row, std::int64_t channel) {
  return row / (op.shape.height * op.shape.width) * op.groups +
         channel / (op.shape.channels / op.groups);
}

/// The mean of term(row, channel) over each image's group.
std::vector<double> group_means(const auto& op, const auto& term) {
  std::vector<double> means(op.shape.batch * op.groups);
  const auto count = static_cast<double>(op.shape.size()) / static_cast<double>(means.size());
  Matrix(op.shape).for_each([&](auto row, auto channel) {
    means[group_of(op, row, channel)] += term(row, channel) / count;
  });
  return means;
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

void evaluate(const op::BatchNorm& op) {
  evaluate(op.moments(op.first_measured));
  evaluate(op.normalise);
}

void evaluate(const op::NormalisedPool& op) {
  const op::AveragePool& pool = op.pool;
  const Matrix unit = standardised(Matrix::load(pool.input, pool.element, pool.x), op.terms);
  Matrix y(pool.window.output(pool.input, pool.input.channels));
  for (const Tap& tap : taps(pool.input, pool.window)) {
    for (int channel = 0; channel < pool.input.channels; ++channel) {
      const double norm =
          op.terms.gamma[channel] * unit(tap.input_row, channel) + op.terms.beta[channel];
      y(tap.output_row, channel) +=
          activate(op.activation, norm) / (pool.window.height * pool.window.width);
    }
  }
  y.store(pool.element, pool.y);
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

void evaluate(const op::GroupNorm& op) {
  const Matrix x = Matrix::load(op.shape, op.element, op.x);
  const std::vector<double> mean = group_means(op, x);
  const std::vector<double> variance = group_means(op, [&](auto row, auto channel) {
    return std::pow(x(row, channel) - mean[group_of(op, row, channel)], 2);
  });
  Matrix y = Matrix::load(op.shape, op.element, op.residual);
  y.for_each([&](auto row, auto channel) {
    const std::int64_t group = group_of(op, row, channel);
    const double inverse = 1 / std::sqrt(variance[group] + op.epsilon);
    const double norm =
        op.gamma[channel] * (x(row, channel) - mean[group]) * inverse + op.beta[channel];
    y(row, channel) = activate(op.activation, norm + y(row, channel));
    op.statistics[2 * group] = static_cast<float>(mean[group]);
    op.statistics[2 * group + 1] = static_cast<float>(inverse);
  });
  y.store(op.element, op.y);
}

void evaluate(const op::GroupNormGradient& op) {
  const Matrix y = Matrix::load(op.shape, op.element, op.y);
  Matrix unit = Matrix::load(op.shape, op.element, op.x);
  Matrix g = Matrix::load(op.shape, op.element, op.dy);
  Matrix dgamma(1, op.shape.channels);
  g.for_each([&](auto row, auto channel) {
    const float* statistics = op.statistics + 2 * group_of(op, row, channel);
    unit(row, channel) = (unit(row, channel) - statistics[0]) * statistics[1];
    g(row, channel) = pass_back(op.activation, y(row, channel), g(row, channel));
    dgamma(0, channel) += g(row, channel) * unit(row, channel);
  });
  const auto dunit = [&](auto row, auto channel) { return op.gamma[channel] * g(row, channel); };
  const std::vector<double> offset = group_means(op, dunit);
  const std::vector<double> slope = group_means(
      op, [&](auto row, auto channel) { return dunit(row, channel) * unit(row, channel); });
  Matrix dx = Matrix::load(op.shape, op.element, op.addend);
  dx.for_each([&](auto row, auto channel) {
    const std::int64_t group = group_of(op, row, channel);
    dx(row, channel) += op.statistics[2 * group + 1] *
                        (dunit(row, channel) - offset[group] - slope[group] * unit(row, channel));
  });
  dx.store(op.element, op.dx);
  g.store(op.element, op.dresidual);
  dgamma.store(Element::float32, op.dgamma);
  g.column_sums().store(Element::float32, op.dbeta);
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
