#include "kernels/cpu/peak.hpp"

#include "core/error.hpp"
#include "kernels/cpu/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/peak.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fedbench::cpu::HWY_NAMESPACE {

/// Runs an independent chain of multiply-adds on each of `sums`, and returns the FLOPs done.
template <class... Vectors>
HWY_INLINE double run_chains(float one, Vectors... sums) {
  constexpr int kRounds = 1 << 20;  // The sums stay whole numbers that a float holds.
  const hn::ScalableTag<float> d;
  const float start = (hn::GetLane(sums) + ...);
  const auto ones = hn::Set(d, one);
  for (int round = 0; round < kRounds; ++round) ((sums = hn::MulAdd(sums, ones, ones)), ...);
  if ((hn::GetLane(sums) + ...) != start + sizeof...(sums) * kRounds) {
    throw CheckFailed("the CPU's multiply-adds gave a wrong sum");
  }
  return 2.0 * kRounds * sizeof...(sums) * static_cast<double>(hn::Lanes(d));
}

/// Twelve chains hide the latency of two FMA units, and fit in AVX2's sixteen registers.
double Burst(float one) {
  const auto at = [one](float start)
                      HWY_ATTR { return hn::Set(hn::ScalableTag<float>(), start * one); };
  return run_chains(one, at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7), at(8), at(9),
                    at(10), at(11));
}

}  // namespace fedbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fedbench::cpu {

HWY_EXPORT(Burst);

double multiply_add_burst() {
  const volatile float one = 1;  // Unknown to the compiler, which would drop the multiplications.
  return HWY_DYNAMIC_DISPATCH(Burst)(one);
}

}  // namespace fedbench::cpu
#endif
