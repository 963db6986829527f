// A dense layer's products. One side is the batch, so each weight is used only a few times, and
// copying it into panels would cost more than the arithmetic: the operands are read where they lie.
#include <algorithm>

#include "kernels/cpu/fixed_dispatch.hpp"
#include "kernels/cpu/pages.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/matrix_product.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fedbench::cpu::HWY_NAMESPACE {
namespace {

/// A tile has so many rows of sums in registers, each of `kTileWidth` vectors.
constexpr int kTileRows = 5;
constexpr int kTileWidth = kManyRegisters ? 4 : 2;
/// The columns that all rows pass over before the next ones.
constexpr int kBlockColumns = 1024;
/// How far ahead a row of a transposed b is fetched, in floats.
constexpr int kAhead = 128;

/// Rows past the last are the last again: they are computed and dropped.
HWY_INLINE Index clamped(int index, int count) { return std::min(index, count - 1); }

/// Where b is not transposed: the tile at (row, column), with the columns across the lanes. Unless
/// `whole`, it is one vector that may end early.
template <bool whole>
HWY_INLINE void scale_rows(const op::MatrixProduct& op, int row, int column) {
  constexpr int kWidth = whole ? kTileWidth : 1;
  const Index row_step = op.transpose_a ? 1 : op.depth;
  const Index depth_step = op.transpose_a ? op.rows : 1;
  const int rest = op.columns - column;
  const bool partial = !whole && rest < kLanes;
  Vector sums[kTileRows][kWidth];
  HWY_UNROLL(5)
  for (auto& line : sums) {
    HWY_UNROLL(4)
    for (Vector& sum : line) sum = hn::Zero(kFloats);
  }
  for (Index k = 0; k < op.depth; ++k) {
    const float* b = op.b + k * op.columns + column;
    Vector right[kWidth];
    HWY_UNROLL(4)
    for (int v = 0; v < kWidth; ++v) {
      right[v] = partial ? load_first(b, rest) : load(b + v * kLanes);
      if (v * kLanes % 16 == 0) fetch_line(b + (2 * kWidth + v) * kLanes);
    }
    HWY_UNROLL(5)
    for (int r = 0; r < kTileRows; ++r) {
      const Vector left = spread(op.a[clamped(row + r, op.rows) * row_step + k * depth_step]);
      HWY_UNROLL(4)
      for (int v = 0; v < kWidth; ++v) sums[r][v] = hn::MulAdd(left, right[v], sums[r][v]);
    }
  }
  HWY_UNROLL(5)
  for (int r = 0; r < kTileRows; ++r) {
    float* c = op.c + clamped(row + r, op.rows) * op.columns + column;
    HWY_UNROLL(4)
    for (int v = 0; v < kWidth; ++v) {
      partial ? store_first(sums[r][v], c, rest) : store(sums[r][v], c + v * kLanes);
      if (v * kLanes % 16 == 0) fetch_line(c + (2 * kWidth + v) * kLanes);
    }
  }
}

/// Where b alone is transposed: the tile at (row, column), with the depth across the lanes.
HWY_INLINE void dot_rows(const op::MatrixProduct& op, int row, int column) {
  Vector sums[kTileRows][kTileWidth];
  HWY_UNROLL(5)
  for (auto& line : sums) {
    HWY_UNROLL(4)
    for (Vector& sum : line) sum = hn::Zero(kFloats);
  }
  const auto step = [&](int k, auto read) HWY_ATTR {
    Vector right[kTileWidth];
    HWY_UNROLL(4)
    for (int v = 0; v < kTileWidth; ++v) {
      const float* b = op.b + clamped(column + v, op.columns) * op.depth + k;
      right[v] = read(b);
      __builtin_prefetch(b + kAhead);
    }
    HWY_UNROLL(5)
    for (int r = 0; r < kTileRows; ++r) {
      const Vector left = read(op.a + clamped(row + r, op.rows) * op.depth + k);
      HWY_UNROLL(4)
      for (int v = 0; v < kTileWidth; ++v) sums[r][v] = hn::MulAdd(left, right[v], sums[r][v]);
    }
  };
  const int rest = op.depth % kLanes;
  for (int k = 0; k < op.depth - rest; k += kLanes) {
    step(k, [](const float* values) HWY_ATTR { return load(values); });
  }
  if (rest > 0) {
    step(op.depth - rest, [=](const float* values) HWY_ATTR { return load_first(values, rest); });
  }
  HWY_UNROLL(5)
  for (int r = 0; r < kTileRows; ++r) {
    HWY_UNROLL(4)
    for (int v = 0; v < kTileWidth; ++v) {
      op.c[clamped(row + r, op.rows) * op.columns + clamped(column + v, op.columns)] =
          hn::GetLane(hn::SumOfLanes(kFloats, sums[r][v]));
    }
  }
}

void MatrixProduct(const op::MatrixProduct& shared) {
  op::MatrixProduct op = shared;
  if (op.transpose_b) {
    if (op.transpose_a) {
      float* const a = thread_scratch(Index{op.rows} * op.depth);
      for (Index at = 0; at < Index{op.rows} * op.depth; ++at) {
        a[at] = op.a[at % op.depth * op.rows + at / op.depth];
      }
      op.a = a;
    }
    for (int column = 0; column < op.columns; column += kTileWidth) {
      for (int row = 0; row < op.rows; row += kTileRows) dot_rows(op, row, column);
    }
    return;
  }
  for (int first = 0; first < op.columns; first += kBlockColumns) {
    const int end = first + std::min(kBlockColumns, op.columns - first);
    for (int row = 0; row < op.rows; row += kTileRows) {
      int column = first;
      for (; end - column >= kTileWidth * kLanes; column += kTileWidth * kLanes) {
        scale_rows<true>(op, row, column);
      }
      for (; column < end; column += kLanes) scale_rows<false>(op, row, column);
    }
  }
}

}  // namespace
}  // namespace fedbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fedbench::cpu {
FEDBENCH_DISPATCH(MatrixProduct)
}  // namespace fedbench::cpu
#endif
