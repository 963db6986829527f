// Loads, stores and transposes of vectors whose size is known at compile time. The guard admits
// this file once for each instruction set.
#if defined(FEDBENCH_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FEDBENCH_VECTORS_INL
#undef FEDBENCH_VECTORS_INL
#else
#define FEDBENCH_VECTORS_INL
#endif

#include <hwy/aligned_allocator.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cstddef>
#include <new>

HWY_BEFORE_NAMESPACE();
namespace fedbench::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Index = std::ptrdiff_t;
inline constexpr hn::ScalableTag<float> kFloats;
using Vector = hn::Vec<hn::ScalableTag<float>>;
inline constexpr int kLanes = hn::MaxLanes(kFloats);
/// Whether there are 32 vector registers rather than 16.
inline constexpr bool kManyRegisters = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64;

using AlignedFloats = hwy::AlignedFreeUniquePtr<float[]>;

inline AlignedFloats aligned_zeros(Index count) {
  AlignedFloats values = hwy::AllocateAligned<float>(count);
  if (!values) throw std::bad_alloc();
  std::fill_n(values.get(), count, 0.0F);
  return values;
}

HWY_INLINE Vector load(const float* values) { return hn::LoadU(kFloats, values); }
HWY_INLINE void store(Vector vector, float* values) { hn::StoreU(vector, kFloats, values); }
HWY_INLINE Vector spread(float value) { return hn::Set(kFloats, value); }

/// Stops GCC from loading a value again for each product that uses it.
HWY_INLINE void keep_in_register([[maybe_unused]] Vector& value) {
#if HWY_TARGET == HWY_AVX2
  asm("" : "+x"(value.raw));
#endif
}

/// Prefetches a line into L2, which can have more misses in flight than L1. Any address is safe.
HWY_INLINE void fetch_line(const void* address) { __builtin_prefetch(address, 0, 2); }

/// Loads `count` < kLanes values, and touches no memory past them. The other lanes are zero.
HWY_INLINE Vector load_first(const float* values, int count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  float padded[kLanes]{};
  for (int i = 0; i < kLanes; ++i) padded[i] = i < count ? values[i] : 0;
  return load(padded);
#else
  return hn::MaskedLoad(hn::FirstN(kFloats, count), kFloats, values);
#endif
}

/// Stores `count` < kLanes values, and touches no memory past them.
HWY_INLINE void store_first(Vector vector, float* values, int count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  float whole[kLanes];
  store(vector, whole);
  std::copy_n(whole, count, values);
#else
  hn::BlendedStore(vector, hn::FirstN(kFloats, count), kFloats, values);
#endif
}

/// Calls body(read, write) for each vector of channels. The last may be short.
template <class Body>
HWY_INLINE void for_channels(int channels, Body body) {
  int c = 0;
  for (; c + kLanes <= channels; c += kLanes) {
    body([c](const float* pixel) HWY_ATTR { return load(pixel + c); },
         [c](Vector value, float* pixel) HWY_ATTR { store(value, pixel + c); });
  }
  const int rest = channels - c;
  if (rest == 0) return;
  body([=](const float* pixel) HWY_ATTR { return load_first(pixel + c, rest); },
       [=](Vector value, float* pixel) HWY_ATTR { store_first(value, pixel + c, rest); });
}

/// Loads a whole vector, or as much of it as lies before `end`.
HWY_INLINE Vector load_before(const float* values, const float* end) {
  const Index count = end - values;
  return count >= kLanes ? load(values) : load_first(values, static_cast<int>(count));
}

#if HWY_TARGET == HWY_AVX2
/// On AVX2 a shuffle across a vector's halves is slow, so only the last pass has any.
HWY_INLINE void transpose_square(Vector (&square)[kLanes]) {
  HWY_UNROLL(2)
  for (int pass = 0; pass < 2; ++pass) {
    HWY_UNROLL(2)
    for (int first = 0; first < kLanes; first += 4) {
      const Vector four[]{square[first], square[first + 1], square[first + 2], square[first + 3]};
      HWY_UNROLL(2)
      for (int i = 0; i < 2; ++i) {
        square[first + 2 * i] = hn::InterleaveLower(kFloats, four[i], four[i + 2]);
        square[first + 2 * i + 1] = hn::InterleaveUpper(kFloats, four[i], four[i + 2]);
      }
    }
  }
  HWY_UNROLL(4)
  for (int i = 0; i < 4; ++i) {
    const Vector lower = hn::ConcatLowerLower(kFloats, square[i + 4], square[i]);
    square[i + 4] = hn::ConcatUpperUpper(kFloats, square[i + 4], square[i]);
    square[i] = lower;
  }
}
#else
/// Each pass separates the even from the odd lanes; log2(kLanes) passes transpose the square.
template <int passes_left = kLanes / 2>
HWY_INLINE void transpose_square([[maybe_unused]] Vector (&square)[kLanes]) {
#if HWY_TARGET != HWY_SCALAR
  Vector parted[kLanes];
  HWY_UNROLL(16)
  for (int i = 0; i < kLanes / 2; ++i) {
    parted[i] = hn::ConcatEven(kFloats, square[2 * i + 1], square[2 * i]);
    parted[kLanes / 2 + i] = hn::ConcatOdd(kFloats, square[2 * i + 1], square[2 * i]);
  }
  HWY_UNROLL(16)
  for (int i = 0; i < kLanes; ++i) square[i] = parted[i];
  if constexpr (passes_left > 1) transpose_square<passes_left / 2>(square);
#endif
}
#endif

/// Writes column c of the kLanes rows that row_at(r) points to as the vector at out + c * stride.
template <class RowAt>
HWY_INLINE void transpose(RowAt row_at, int columns, float* out, Index stride) {
  Vector square[kLanes];
  if (columns < kLanes) {
    HWY_UNROLL(16)
    for (int r = 0; r < kLanes; ++r) square[r] = load_first(row_at(r), columns);
    transpose_square(square);
    HWY_UNROLL(16)
    for (int c = 0; c < kLanes; ++c) {
      if (c < columns) store(square[c], out + c * stride);
    }
    return;
  }
  for (int next = 0; next < columns; next += kLanes) {
    const int first = std::min(next, columns - kLanes);  // The last square may overlap.
    HWY_UNROLL(16)
    for (int r = 0; r < kLanes; ++r) square[r] = load(row_at(r) + first);
    transpose_square(square);
    HWY_UNROLL(16)
    for (int c = 0; c < kLanes; ++c) store(square[c], out + (first + c) * stride);
  }
}

/// out[c, r] = in[r, c]. The rows of `out` are filled to whole vectors with their last value.
HWY_NOINLINE inline void transpose_matrix(const float* in, Index in_stride, int rows, int columns,
                                          float* out, Index out_stride) {
  for (int first = 0; first < rows; first += kLanes) {
    transpose([=](int r) { return in + std::min(first + r, rows - 1) * in_stride; }, columns,
              out + first, out_stride);
  }
}

}  // namespace fedbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
