// Neighbouring channels that one thread moves in one access, and computes on as float32.
#pragma once

#include <cstring>
#include <type_traits>

#include "kernels/cuda/launch.cuh"
#include "kernels/formulas.hpp"

namespace fedbench::cuda {

/// `lanes` values, on a boundary of their size or of 16 bytes.
template <class T, int lanes>
struct alignas(sizeof(T) * lanes < 16 ? sizeof(T) * lanes : 16) Lanes {
  T values[lanes];

  __device__ T& operator[](int lane) { return values[lane]; }
  __device__ const T& operator[](int lane) const { return values[lane]; }
  __device__ static Lanes load(const T* source) { return *reinterpret_cast<const Lanes*>(source); }
  __device__ void store(T* target) const { *reinterpret_cast<Lanes*>(target) = *this; }
};

/// Calls body(lane), unrolled so that the lanes stay in registers.
template <int lanes, class Body>
__device__ inline void for_lanes(Body body) {
  FEDBENCH_UNROLL
  for (int lane = 0; lane < lanes; ++lane) body(lane);
}

/// Rounds two floats to bfloat16 and packs them into one word, the first in its low half.
__device__ inline std::uint32_t round_pair(float first, float second) {
#ifdef __CUDA_ARCH__
  std::uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
#else
  return to_bfloat16(first).bits | std::uint32_t{to_bfloat16(second).bits} << 16;
#endif
}

__device__ inline float from_bits(std::uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/// Values in their stored type, widened to float32 only when indexed, so that a thread can have
/// several loads in flight at four registers each.
template <class T, int lanes>
struct Pack {
  static constexpr int kLanes = lanes;
  static constexpr bool kHalf = sizeof(T) == 2;
  using Scalar = T;
  using Floats = Lanes<float, lanes>;
  using Word = std::conditional_t<kHalf, std::uint32_t, float>;
  using Words = Lanes<Word, kHalf ? lanes / 2 : lanes>;

  Words words;

  __device__ static Pack load(const T* source) {
    return {Words::load(reinterpret_cast<const Word*>(source))};
  }
  __device__ static Pack load(const View& view, int row, int channel) {
    return load(view.row<T>(row) + channel);
  }
  __device__ static Pack load_or_zero(const View& view, int row, int channel) {
    return view ? load(view, row, channel) : Pack{};
  }

  __device__ float operator[](int lane) const {
    if constexpr (kHalf) {
      return from_bits(lane % 2 == 0 ? words[lane / 2] << 16 : words[lane / 2] & 0xFFFF0000U);
    } else {
      return words[lane];
    }
  }

  /// Stores value(lane) for each lane.
  template <class Value>
  __device__ static void store(T* target, Value value) {
    Words out;
    if constexpr (kHalf) {
      for_lanes<lanes / 2>([&](int i) { out[i] = round_pair(value(2 * i), value(2 * i + 1)); });
    } else {
      for_lanes<lanes>([&](int lane) { out[lane] = value(lane); });
    }
    out.store(reinterpret_cast<Word*>(target));
  }
  template <class Value>
  __device__ static void store(const View& view, int row, int channel, Value value) {
    store(view.row<T>(row) + channel, value);
  }
};

inline bool is_aligned(const void* data) {
  return reinterpret_cast<std::uintptr_t>(data) % 16 == 0;
}
inline bool is_aligned(const View& view) { return is_aligned(view.data) && view.stride % 4 == 0; }
inline bool is_aligned(const op::NormTerms& terms) {
  return is_aligned(terms.mean) && is_aligned(terms.variance) && is_aligned(terms.gamma) &&
         is_aligned(terms.beta);
}

/// Calls body(Pack{}) with a 16-byte pack, or with single floats if an operand rules that out.
template <class Body, class... Operands>
void with_widest_pack(Element element, int channels, Body body, const Operands&... operands) {
  if (element == Element::bfloat16) {
    body(Pack<Bfloat16, 8>{});
  } else if (channels % 4 == 0 && (is_aligned(operands) && ...)) {
    body(Pack<float, 4>{});
  } else {
    body(Pack<float, 1>{});
  }
}

/// Clamps to the bounds by comparisons, since fminf and fmaxf drop NaN.
__device__ inline float activate(float value, Bounds bounds) {
  const float capped = value > bounds.high ? bounds.high : value;
  return value < bounds.low ? bounds.low : capped;
}

/// dy times the activation's derivative at y.
__device__ inline float gate(float dy, float y, Bounds bounds) {
  return y > bounds.low && y < bounds.high ? dy : 0.0F;
}

}  // namespace fedbench::cuda
