// A cohort: many clients whose networks take each step in one launch. The ops are written for
// client 0 and a full batch. For every other client they move to its memory, and shrink to its
// batch.
#pragma once

#include <type_traits>

#include "kernels/ops.hpp"

namespace fedbench {

/// Turns the fields of client 0's op into another client's.
struct ClientSlice {
  std::int64_t offset;        ///< In bytes.
  std::int64_t state_offset;  ///< The same for a feed, a clock or a correction.
  int rows;                   ///< The client's images in this step. At 0 it does nothing.
  int batch;

  template <class... Fields>
  FEDBENCH_PORTABLE void operator()(Fields&... fields) const {
    (move(fields), ...);
  }

 private:
  template <class T>
  FEDBENCH_PORTABLE void move(T*& pointer) const {
    using Plain = std::remove_const_t<T>;
    constexpr bool kIsState = std::is_same_v<Plain, Feed> ||
                              std::is_same_v<Plain, OptimiserClock> ||
                              std::is_same_v<Plain, StepCorrection>;
    using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
    if (pointer == nullptr) return;
    pointer =
        reinterpret_cast<T*>(reinterpret_cast<Byte*>(pointer) + (kIsState ? state_offset : offset));
  }
  /// A count that is proportional to the batch.
  FEDBENCH_PORTABLE void move(int& count) const { count = count / batch * rows; }
  FEDBENCH_PORTABLE void move(Shape& shape) const { move(shape.batch); }
  FEDBENCH_PORTABLE void move(View& view) const { move(view.data); }
  FEDBENCH_PORTABLE void move(op::NormTerms& terms) const {
    (*this)(terms.mean, terms.variance, terms.gamma, terms.beta);
  }
  FEDBENCH_PORTABLE void move(op::Trainables& values) const {
    (*this)(values.weights, values.gradients);
  }
};

/// Clients share no memory that an op writes, so no bit of one depends on another, or on their
/// number.
struct ClientAxis {
  int clients = 1;
  const Feed* feed = nullptr;  ///< Client 0's. Null for a network that trains alone.
  int batch = 1;
  std::int64_t stride = 0;        ///< The bytes from one client's arrays to the next's.
  std::int64_t state_stride = 0;  ///< The same for feeds, clocks and corrections.

  [[nodiscard]] FEDBENCH_PORTABLE ClientSlice slice(int client, int rows) const {
    return {client * stride, client * state_stride, rows, batch};
  }
};

// The float32 ops of a training step, each with the fields that differ between clients.
#define FEDBENCH_BY_CLIENT(Type, ...) \
  FEDBENCH_PORTABLE void to_client(Type& it, const ClientSlice& slice) { slice(__VA_ARGS__); }
FEDBENCH_BY_CLIENT(Shape, it)
FEDBENCH_BY_CLIENT(op::Convolution, it.shape.input, it.x, it.weights, it.y)
FEDBENCH_BY_CLIENT(op::ConvolutionInputGradient, it.shape.input, it.dy, it.weights, it.dx)
FEDBENCH_BY_CLIENT(op::ConvolutionWeightGradient, it.shape.input, it.x, it.dy, it.dweights)
FEDBENCH_BY_CLIENT(op::Depthwise, it.input, it.x, it.weights, it.y)
FEDBENCH_BY_CLIENT(op::DepthwiseInputGradient, it.input, it.dy, it.weights, it.addend, it.dx)
FEDBENCH_BY_CLIENT(op::DepthwiseWeightGradient, it.input, it.x, it.dy, it.dweights)
FEDBENCH_BY_CLIENT(op::Moments, it.shape, it.x, it.mean, it.variance)
FEDBENCH_BY_CLIENT(op::Normalise, it.shape, it.x, it.terms, it.residual, it.y, it.running_mean,
                   it.running_variance)
FEDBENCH_BY_CLIENT(op::NormaliseGradient, it.shape, it.x, it.terms, it.y, it.dy, it.addend, it.dx,
                   it.dresidual, it.dgamma, it.dbeta)
FEDBENCH_BY_CLIENT(op::GroupNorm, it.shape, it.x, it.gamma, it.beta, it.residual, it.y,
                   it.statistics)
FEDBENCH_BY_CLIENT(op::GroupNormGradient, it.shape, it.x, it.gamma, it.statistics, it.y, it.dy,
                   it.addend, it.dx, it.dresidual, it.dgamma, it.dbeta)
FEDBENCH_BY_CLIENT(op::Combine, it.shape, it.x, it.bias, it.addend, it.y)
FEDBENCH_BY_CLIENT(op::CombineGradient, it.shape, it.y, it.dy, it.addend, it.dx, it.dbias)
FEDBENCH_BY_CLIENT(op::Activate, it.shape, it.x, it.y)
FEDBENCH_BY_CLIENT(op::ActivateGradient, it.shape, it.x, it.dy, it.addend, it.dx)
FEDBENCH_BY_CLIENT(op::Scale, it.shape, it.x, it.factors, it.y)
FEDBENCH_BY_CLIENT(op::ScaleGradient, it.shape, it.x, it.factors, it.dy, it.addend, it.dx,
                   it.dfactors)
FEDBENCH_BY_CLIENT(op::MaxPool, it.input, it.x, it.y, it.winners)
FEDBENCH_BY_CLIENT(op::MaxPoolGradient, it.input, it.dy, it.winners, it.addend, it.dx)
FEDBENCH_BY_CLIENT(op::AveragePool, it.input, it.x, it.y)
FEDBENCH_BY_CLIENT(op::AveragePoolGradient, it.input, it.dy, it.addend, it.dx)
FEDBENCH_BY_CLIENT(op::GlobalPool, it.input, it.x, it.y)
FEDBENCH_BY_CLIENT(op::GlobalPoolGradient, it.input, it.dy, it.addend, it.dx)
FEDBENCH_BY_CLIENT(op::Dropout, it.count, it.feed, it.x, it.y, it.mask, it.given_mask)
// Only a dense layer's weight gradient transposes `a`, and it sums over the batch.
FEDBENCH_BY_CLIENT(op::MatrixProduct, it.transpose_a ? it.depth : it.rows, it.a, it.b, it.c)
FEDBENCH_BY_CLIENT(op::AssembleBatch, it.batch, it.feed, it.y)
FEDBENCH_BY_CLIENT(op::AssembleRows, it.batch, it.feed, it.y)
FEDBENCH_BY_CLIENT(op::Loss, it.batch, it.logits, it.feed, it.dlogits)
FEDBENCH_BY_CLIENT(op::Advance, it.batch, it.feed, it.clock)
FEDBENCH_BY_CLIENT(op::Adam, it.values, it.first_moment, it.second_moment, it.clock)
FEDBENCH_BY_CLIENT(op::Sgd, it.values, it.velocity)
FEDBENCH_BY_CLIENT(op::SumOfSquares, it.x, it.sum)
FEDBENCH_BY_CLIENT(op::CorrectStep, it.correction, it.weights, it.gradients, it.squared_norm)
#undef FEDBENCH_BY_CLIENT

/// Throws std::logic_error for an op that is not listed above.
Op of_client(Op op, const ClientSlice& slice);

}  // namespace fedbench
