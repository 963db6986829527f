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

}  // namespace fedbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fedbench::cpu {
FEDBENCH_DISPATCH(Adam)
FEDBENCH_DISPATCH(Sgd)
}  // namespace fedbench::cpu
#endif
