// The ops on flat spans: the optimisers and the ensemble vote.
#include <cmath>

#include "kernels/reference/evaluate.hpp"
#include "kernels/reference/matrix.hpp"

namespace fedbench::reference {
namespace {

/// weights[i] -= step(i, gradients[i])
template <class Step>
void descend(const op::Trainables& values, Step step) {
  const Matrix gradients = Matrix::load(1, values.count, values.element, values.gradients);
  for (std::int64_t i = 0; i < values.count; ++i) {
    values.weights[i] = static_cast<float>(values.weights[i] - step(i, gradients(0, i)));
    if (values.element == Element::bfloat16) values.rounded[i] = to_bfloat16(values.weights[i]);
  }
}

}  // namespace

void evaluate(const op::Adam& op) {
  descend(op.values, [&](std::int64_t i, double gradient) {
    const double first = op.beta1 * op.first_moment[i] + (1 - op.beta1) * gradient;
    const double second = op.beta2 * op.second_moment[i] + (1 - op.beta2) * gradient * gradient;
    op.first_moment[i] = static_cast<float>(first);
    op.second_moment[i] = static_cast<float>(second);
    return op.learning_rate * first / (1 - op.clock->beta1_power) /
           (std::sqrt(second / (1 - op.clock->beta2_power)) + op.epsilon);
  });
}

void evaluate(const op::Sgd& op) {
  descend(op.values, [&](std::int64_t i, double gradient) {
    if (op.velocity == nullptr) return op.learning_rate * gradient;
    const double velocity = double{op.momentum} * op.velocity[i] + gradient;
    op.velocity[i] = static_cast<float>(velocity);
    return op.learning_rate * velocity;
  });
}

void evaluate(const op::SumOfSquares& op) {
  const Matrix x = Matrix::load(1, op.count, op.element, op.x);
  if (!op.accumulate) *op.sum = 0;
  x.for_each([&](auto row, auto i) { *op.sum += x(row, i) * x(row, i); });
}

void evaluate(const op::RoundToBfloat16& op) {
  for (std::int64_t i = 0; i < op.count; ++i) op.y[i] = to_bfloat16(op.x[i]);
}

void evaluate(const op::Vote& op) {
  for (std::int64_t i = 0; i < op.count; ++i) {
    double sum = 0;
    for (int member = 0; member < op.members; ++member) {
      sum += op.weights[member] * op.x[member * op.count + i];
    }
    op.y[i] = static_cast<float>(sum);
  }
}

}  // namespace fedbench::reference
