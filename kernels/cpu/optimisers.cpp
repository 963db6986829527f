#include "kernels/cpu/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/optimisers.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fedbench::cpu::HWY_NAMESPACE {

void Adam(const op::Adam& op) {
  const AdamFactors factors = factors_of(op);
  const auto* gradients = static_cast<const float*>(op.values.gradients);
  for_vectors(op.values.count, [=](auto d, std::int64_t i) HWY_ATTR {
    const auto g = hn::LoadU(d, gradients + i);
    auto first = hn::LoadU(d, op.first_moment + i);
    auto second = hn::LoadU(d, op.second_moment + i);
    first = hn::MulAdd(hn::Set(d, factors.gain1), hn::Sub(g, first), first);
    second = hn::MulAdd(hn::Set(d, factors.gain2), hn::MulSub(g, g, second), second);
    hn::StoreU(first, d, op.first_moment + i);
    hn::StoreU(second, d, op.second_moment + i);
    const auto spread =
        hn::MulAdd(hn::Sqrt(second), hn::Set(d, factors.correction), hn::Set(d, op.epsilon));
    add_to(d, op.values.weights + i, hn::Mul(hn::Set(d, -factors.step), hn::Div(first, spread)));
  });
}

void Sgd(const op::Sgd& op) {
  const auto* gradients = static_cast<const float*>(op.values.gradients);
  for_vectors(op.values.count, [=](auto d, std::int64_t i) HWY_ATTR {
    auto velocity = hn::LoadU(d, gradients + i);
    if (op.velocity != nullptr) {
      velocity = hn::MulAdd(hn::Set(d, op.momentum), hn::LoadU(d, op.velocity + i), velocity);
      hn::StoreU(velocity, d, op.velocity + i);
    }
    add_to(d, op.values.weights + i, hn::Mul(hn::Set(d, -op.learning_rate), velocity));
  });
}

/// Each run of 1,024 values is summed in float32, and the runs in double precision.
void SumOfSquares(const op::SumOfSquares& op) {
  constexpr std::int64_t kRun = 1024;
  const hn::CappedTag<float, 8> d;
  const auto* x = static_cast<const float*>(op.x);
  double total = op.accumulate ? *op.sum : 0;
  for (std::int64_t at = 0; at < op.count;) {
    auto sum = hn::Zero(d);
    for (const std::int64_t end = std::min(at + kRun, op.count); at < end;
         at += static_cast<std::int64_t>(hn::Lanes(d))) {
      sum = hn::MulAdd(hn::LoadU(d, x + at), hn::LoadU(d, x + at), sum);
    }
    total += hn::GetLane(hn::SumOfLanes(d, sum));
  }
  *op.sum = total;
}

}  // namespace fedbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fedbench::cpu {
FEDBENCH_DISPATCH(Adam)
FEDBENCH_DISPATCH(Sgd)
FEDBENCH_DISPATCH(SumOfSquares)
}  // namespace fedbench::cpu
#endif
