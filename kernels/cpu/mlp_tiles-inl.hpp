// Matrix products that fit in L1. The guard admits this file once for each instruction set.
#if defined(FEDBENCH_MLP_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FEDBENCH_MLP_TILES_INL
#undef FEDBENCH_MLP_TILES_INL
#else
#define FEDBENCH_MLP_TILES_INL
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "kernels/cpu/vectors-inl.hpp"
#include "kernels/portable.hpp"

HWY_BEFORE_NAMESPACE();
namespace fedbench::cpu::HWY_NAMESPACE {

/// value < floor ? 0 : value, which is ReLU for 0 and the identity for -infinity. NaN propagates.
HWY_INLINE Vector rectify(Vector value, Vector floor) {
  return hn::IfThenZeroElse(hn::Lt(value, floor), value);
}

/// ReLU's backward pass: dy where the output `value` is positive, and else 0.
HWY_INLINE Vector gate(Vector dy, Vector value) {
  return hn::IfThenElseZero(hn::Gt(value, hn::Zero(kFloats)), dy);
}

HWY_INLINE Vector sigmoid(Vector logit) {
  const Vector one = spread(1);
  const Vector small = hn::Exp(kFloats, hn::Neg(hn::Abs(logit)));
  const Vector above = hn::IfThenElse(hn::Lt(logit, hn::Zero(kFloats)), small, one);
  return hn::IfThenElse(hn::IsNaN(logit), logit, hn::Div(above, hn::Add(one, small)));
}

/// Result (r, c) is the sum over k < depth, in order, of left(r, k) * right(k, c). Strides are in
/// floats.
struct Factors {
  const float* left;
  Index left_row;
  Index left_depth;
  const float* right;  ///< Each value is a vector.
  Index right_depth;
  Index right_column;
  int depth;
  const float* start = nullptr;  ///< Optional initial sums: a vector for each column.
};

/// Whether the left factor holds scalars to broadcast, or whole vectors.
enum class Left : bool { scalars, vectors };

/// Adds one term k to a tile's sums. The factor on the tile's shorter side is held in registers.
template <Left left, int rows, int columns>
HWY_INLINE void add_term(const Factors& factors, const float* lefts, const float* rights,
                         Vector (&sums)[rows][columns]) {
  constexpr bool kHoldsLeft = rows < columns;
  constexpr int kShorter = kHoldsLeft ? rows : columns;
  const auto left_at = [&](int r) HWY_ATTR {
    const float* at = lefts + r * factors.left_row;
    return left == Left::scalars ? spread(*at) : load(at);
  };
  const auto right_at = [&](int c) HWY_ATTR { return load(rights + c * factors.right_column); };
  Vector held[kShorter];
  HWY_UNROLL(8)
  for (int i = 0; i < kShorter; ++i) held[i] = kHoldsLeft ? left_at(i) : right_at(i);
  HWY_UNROLL(16)
  for (int j = 0; j < rows + columns - kShorter; ++j) {
    const Vector value = kHoldsLeft ? right_at(j) : left_at(j);
    HWY_UNROLL(8)
    for (int i = 0; i < kShorter; ++i) {
      Vector& sum = kHoldsLeft ? sums[i][j] : sums[j][i];
      sum = hn::MulAdd(held[i], value, sum);
    }
  }
}

/// Calls finish(r, column, the sums of row r) for the results from (row, column) on.
template <Left left, int rows, int columns, class Finish>
HWY_INLINE void multiply_tile(const Factors& factors, int row, int column, const Finish& finish) {
  Vector sums[rows][columns];
  HWY_UNROLL(8)
  for (int c = 0; c < columns; ++c) {
    const Vector start =
        factors.start == nullptr ? hn::Zero(kFloats) : load(factors.start + (column + c) * kLanes);
    HWY_UNROLL(16)
    for (int r = 0; r < rows; ++r) sums[r][c] = start;
  }
  const float* lefts = factors.left + row * factors.left_row;
  const float* rights = factors.right + column * factors.right_column;
  int remaining = factors.depth;
  do {
    add_term<left>(factors, lefts, rights, sums);
    lefts += factors.left_depth;
    rights += factors.right_depth;
  } while (--remaining > 0);
  HWY_UNROLL(16)
  for (int r = 0; r < rows; ++r) finish(row + r, column, sums[r]);
}

/// Adapts finish(r, c, sum), which takes one sum, to take a whole row of a tile.
template <class Finish>
struct EachSum {
  Finish finish;

  template <int columns>
  HWY_INLINE void operator()(Index row, Index column, const Vector (&sums)[columns]) const {
    HWY_UNROLL(8)
    for (int c = 0; c < columns; ++c) finish(row, column + c, sums[c]);
  }
};
template <class Finish>
EachSum(Finish) -> EachSum<Finish>;

/// Computes `rows` rows of the product, from column `first` on, with narrower tiles at the end.
template <Left left, int rows, int tile_columns, class Finish>
HWY_INLINE void multiply_band(const Factors& factors, int row, int columns, const Finish& finish,
                              int first = 0) {
  for (; first + tile_columns <= columns; first += tile_columns) {
    multiply_tile<left, rows, tile_columns>(factors, row, first, finish);
  }
  if constexpr (tile_columns > 1) {
    if (first == columns) return;
    multiply_band<left, rows, tile_columns - 1>(factors, row, columns, finish, first);
  }
}

inline constexpr int kMaxTileRows = 9;

/// Computes bands of `tile_rows` rows and then of one fewer, which covers most row counts exactly.
template <Left left, int tile_rows, int tile_columns, class Finish>
HWY_INLINE void multiply_bands(const Factors& factors, int rows, int columns,
                               const Finish& finish) {
  int row = 0;
  for (; row < (rows - divide_up(rows, tile_rows) * (tile_rows - 1)) * tile_rows;
       row += tile_rows) {
    multiply_band<left, tile_rows, tile_columns>(factors, row, columns, finish);
  }
  for (; row < rows; row += tile_rows - 1) {
    multiply_band<left, tile_rows - 1, tile_columns>(factors, row, columns, finish);
  }
}

/// Computes the whole product, and up to kMaxTileRows extra rows, for which the left factor must
/// have room. The arguments are copies, so the compiler knows that no store aliases them.
template <Left left, class Finish>
HWY_INLINE void multiply(const Factors factors, int rows, int columns, const Finish finish) {
  if constexpr (left == Left::vectors) {
    multiply_bands<left, kManyRegisters ? 4 : 2, 5>(factors, rows, columns, finish);
  } else if constexpr (kManyRegisters) {
    multiply_bands<left, kMaxTileRows, 2>(factors, rows, columns, finish);
  } else if (columns == 1) {
    multiply_bands<left, kMaxTileRows, 1>(factors, rows, columns, finish);
  } else {
    multiply_bands<left, 6, 2>(factors, rows, columns, finish);
  }
}

}  // namespace fedbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
