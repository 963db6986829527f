// The transforms of Winograd's F(4x4, 3x3), a vector of channels at a time ("Fast Algorithms for
// Convolutional Neural Networks"): y = A' [(G w G') * (B' x B)] A, where ' is the transpose. The
// guard admits this file once for each instruction set.
#if defined(FEDBENCH_WINOGRAD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FEDBENCH_WINOGRAD_INL
#undef FEDBENCH_WINOGRAD_INL
#else
#define FEDBENCH_WINOGRAD_INL
#endif

#include "kernels/cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fedbench::cpu::HWY_NAMESPACE {

/// The interpolation points are 0, a, -a, b, -b and infinity. This a and b give several times less
/// rounding error than the paper's 1 and 2, and their powers are exact in float32.
inline constexpr float kA = 0.625F;
inline constexpr float kB = 1.5F;
inline constexpr float kAA = kA * kA;
inline constexpr float kBB = kB * kB;
/// G's rows are [1, p, p * p] times these, for p = 0, for a and -a, and for b and -b.
inline constexpr float kOverZero = 1 / (kAA * kBB);
inline constexpr float kOverA = 1 / (2 * kAA * (kAA - kBB));
inline constexpr float kOverB = 1 / (2 * kBB * (kBB - kAA));

/// factor * value + rest
HWY_INLINE Vector weigh(float factor, Vector value, Vector rest) {
  return hn::MulAdd(spread(factor), value, rest);
}
HWY_INLINE Vector times(float factor, Vector value) { return hn::Mul(spread(factor), value); }

/// out[0] = even + factor * odd, and out[1] = even - factor * odd.
HWY_INLINE void butterfly(Vector even, float factor, Vector odd, Vector* out) {
  out[0] = hn::MulAdd(spread(factor), odd, even);
  out[1] = hn::NegMulAdd(spread(factor), odd, even);
}

/// Multiplies by B'.
struct InputTransform {
  static constexpr int kIn = 6;
  static constexpr int kOut = 6;
  static HWY_INLINE void apply(const Vector* x, Vector* out) {
    out[0] = weigh(kAA * kBB, x[0], weigh(-kAA - kBB, x[2], x[4]));
    butterfly(weigh(-kBB, x[2], x[4]), kA, weigh(-kBB, x[1], x[3]), out + 1);
    butterfly(weigh(-kAA, x[2], x[4]), kB, weigh(-kAA, x[1], x[3]), out + 3);
    out[5] = weigh(kAA * kBB, x[1], weigh(-kAA - kBB, x[3], x[5]));
  }
};

/// Multiplies by G.
struct FilterTransform {
  static constexpr int kIn = 3;
  static constexpr int kOut = 6;
  static HWY_INLINE void apply(const Vector* w, Vector* out) {
    out[0] = times(kOverZero, w[0]);
    butterfly(times(kOverA, weigh(kAA, w[2], w[0])), kOverA * kA, w[1], out + 1);
    butterfly(times(kOverB, weigh(kBB, w[2], w[0])), kOverB * kB, w[1], out + 3);
    out[5] = w[2];
  }
};

/// Multiplies by A'.
struct OutputTransform {
  static constexpr int kIn = 6;
  static constexpr int kOut = 4;
  static HWY_INLINE void apply(const Vector* m, Vector* y) {
    const Vector even_a = hn::Add(m[1], m[2]);
    const Vector odd_a = hn::Sub(m[1], m[2]);
    const Vector even_b = hn::Add(m[3], m[4]);
    const Vector odd_b = hn::Sub(m[3], m[4]);
    y[0] = hn::Add(hn::Add(m[0], even_a), even_b);
    y[1] = weigh(kA, odd_a, times(kB, odd_b));
    y[2] = weigh(kAA, even_a, times(kBB, even_b));
    y[3] = weigh(kA * kAA, odd_a, weigh(kB * kBB, odd_b, m[5]));
  }
};

/// Multiplies by A, which takes dy into the Winograd domain for a weight gradient.
struct OutputGradientTransform {
  static constexpr int kIn = 4;
  static constexpr int kOut = 6;
  static HWY_INLINE void apply(const Vector* dy, Vector* out) {
    out[0] = dy[0];
    butterfly(weigh(kAA, dy[2], dy[0]), kA, weigh(kAA, dy[3], dy[1]), out + 1);
    butterfly(weigh(kBB, dy[2], dy[0]), kB, weigh(kBB, dy[3], dy[1]), out + 3);
    out[5] = dy[3];
  }
};

/// Multiplies by G', which takes the weight gradient back out of the Winograd domain.
struct FilterGradientTransform {
  static constexpr int kIn = 6;
  static constexpr int kOut = 3;
  static HWY_INLINE void apply(const Vector* m, Vector* dw) {
    const Vector even_a = times(kOverA, hn::Add(m[1], m[2]));
    const Vector even_b = times(kOverB, hn::Add(m[3], m[4]));
    dw[0] = weigh(kOverZero, m[0], hn::Add(even_a, even_b));
    dw[1] = weigh(kOverA * kA, hn::Sub(m[1], m[2]), times(kOverB * kB, hn::Sub(m[3], m[4])));
    dw[2] = weigh(kAA, even_a, weigh(kBB, even_b, m[5]));
  }
};

/// Transforms the columns and then the rows of a square. It gets each value from read(index) and
/// gives each result to write(index, vector), where indices are row-major.
template <class Transform, class Read, class Write>
HWY_INLINE void transform_square(Read read, Write write) {
  constexpr int kIn = Transform::kIn;
  constexpr int kOut = Transform::kOut;
  Vector half[kOut][kIn];
  Vector in[kIn];
  Vector out[kOut];
  HWY_UNROLL(6)
  for (int column = 0; column < kIn; ++column) {
    HWY_UNROLL(6)
    for (int row = 0; row < kIn; ++row) in[row] = read(row * kIn + column);
    Transform::apply(in, out);
    HWY_UNROLL(6)
    for (int row = 0; row < kOut; ++row) half[row][column] = out[row];
  }
  HWY_UNROLL(6)
  for (int row = 0; row < kOut; ++row) {
    Transform::apply(half[row], out);
    HWY_UNROLL(6)
    for (int column = 0; column < kOut; ++column) write(row * kOut + column, out[column]);
  }
}

}  // namespace fedbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
