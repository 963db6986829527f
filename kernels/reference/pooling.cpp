#include <cmath>

#include "kernels/reference/evaluate.hpp"
#include "kernels/reference/matrix.hpp"

namespace fedbench::reference {
namespace {

template <class PoolOp>
Shape output_of(const PoolOp& op) {
  return op.window.output(op.input, op.input.channels);
}

template <class PoolOp, class Visit>
void for_each_tap(const PoolOp& op, Visit visit) {
  for (const Tap& tap : taps(op.input, op.window)) {
    for (std::int64_t channel = 0; channel < op.input.channels; ++channel) visit(tap, channel);
  }
}

std::int64_t winner_index(const Tap& tap, std::int64_t channel, const Shape& input) {
  return std::int64_t{tap.output_row} * input.channels + channel;
}

}  // namespace

void evaluate(const op::MaxPool& op) {
  const Matrix x = Matrix::load(op.input, op.element, op.x);
  Matrix y(output_of(op));
  std::vector<bool> started(output_of(op).size());
  for_each_tap(op, [&](const Tap& tap, auto channel) {
    const std::int64_t index = winner_index(tap, channel, op.input);
    const double value = x(tap.input_row, channel);
    double& best = y(tap.output_row, channel);
    const bool wins = !started[index] || value > best || (std::isnan(value) && !std::isnan(best));
    if (!wins) return;
    started[index] = true;
    best = value;
    if (op.winners != nullptr) op.winners[index] = static_cast<std::uint8_t>(tap.place);
  });
  y.store(op.element, op.y);
}

void evaluate(const op::MaxPoolGradient& op) {
  const Matrix dy = Matrix::load(output_of(op), op.element, op.dy);
  Matrix dx = Matrix::load(op.input, op.element, op.addend);
  for_each_tap(op, [&](const Tap& tap, auto channel) {
    if (op.winners[winner_index(tap, channel, op.input)] != tap.place) return;
    dx(tap.input_row, channel) += dy(tap.output_row, channel);
  });
  dx.store(op.element, op.dx);
}

void evaluate(const op::AveragePool& op) {
  const Matrix x = Matrix::load(op.input, op.element, op.x);
  Matrix y(output_of(op));
  for_each_tap(op, [&](const Tap& tap, auto channel) {
    y(tap.output_row, channel) += x(tap.input_row, channel) / (op.window.height * op.window.width);
  });
  y.store(op.element, op.y);
}

void evaluate(const op::AveragePoolGradient& op) {
  const Matrix dy = Matrix::load(output_of(op), op.element, op.dy);
  Matrix dx = Matrix::load(op.input, op.element, op.addend);
  for_each_tap(op, [&](const Tap& tap, auto channel) {
    dx(tap.input_row, channel) +=
        dy(tap.output_row, channel) / (op.window.height * op.window.width);
  });
  dx.store(op.element, op.dx);
}

void evaluate(const op::GlobalPool& op) {
  const int pixels = op.input.height * op.input.width;
  const Matrix x = Matrix::load(op.input, op.element, op.x);
  Matrix y(op.input.batch, op.input.channels);
  x.for_each([&](auto row, auto channel) { y(row / pixels, channel) += x(row, channel) / pixels; });
  y.store(Element::float32, op.y);
}

void evaluate(const op::GlobalPoolGradient& op) {
  const int pixels = op.input.height * op.input.width;
  const Matrix dy = Matrix::load(op.input.batch, op.input.channels, Element::float32, op.dy);
  Matrix dx = Matrix::load(op.input, op.element, op.addend);
  dx.for_each(
      [&](auto row, auto channel) { dx(row, channel) += dy(row / pixels, channel) / pixels; });
  dx.store(op.element, op.dx);
}

}  // namespace fedbench::reference
