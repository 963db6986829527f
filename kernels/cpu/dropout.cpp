// Dropout with a Philox counter in each SIMD lane. Its results are bitwise those of drop_out().
#include "kernels/cpu/fixed_dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/dropout.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fedbench::cpu::HWY_NAMESPACE {

/// A 32-bit word lies in the low half of each lane. Nothing reads the high half.
using Words = hn::ScalableTag<std::uint64_t>;
using Uniforms = hn::Rebind<float, Words>;

HWY_INLINE hn::Vec<Words> wide_product(hn::Vec<Words> words, std::uint32_t factor) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Set(Words(), (hn::GetLane(words) & 0xFFFFFFFF) * factor);
#else
  const hn::Repartition<std::uint32_t, Words> halves;
  return hn::MulEven(hn::BitCast(halves, words), hn::Set(halves, factor));
#endif
}

/// A Philox round waits for its products, so this many vectors are interleaved to hide the latency.
constexpr int kChains = 3;

/// Calls use(index, key.uniform(index...)) for kChains vectors of indices from `first` on.
template <class Use>
HWY_INLINE void draw_uniforms(RandomKey key, int first, Use use) {
  const Words d;
  constexpr int kLanes = hn::MaxLanes(d);
  hn::Vec<Words> words[kChains][4];
  HWY_UNROLL(3)
  for (int chain = 0; chain < kChains; ++chain) {
    words[chain][0] = hn::Add(hn::Iota(d, 0), hn::Set(d, first + chain * kLanes));
    words[chain][1] = words[chain][2] = words[chain][3] = hn::Zero(d);
  }
  HWY_UNROLL(10)
  for (std::uint64_t round = 0; round < 10; ++round) {
    const auto key0 = hn::Set(d, key.value + round * 0x9E3779B9);
    const auto key1 = hn::Set(d, (key.value >> 32) + round * 0xBB67AE85);
    HWY_UNROLL(3)
    for (auto& word : words) {
      const auto one = wide_product(word[0], 0xD2511F53);
      const auto other = wide_product(word[2], 0xCD9E8D57);
      word[0] = hn::Xor(hn::ShiftRight<32>(other), hn::Xor(word[1], key0));
      word[2] = hn::Xor(hn::ShiftRight<32>(one), hn::Xor(word[3], key1));
      word[1] = other;
      word[3] = one;
    }
  }
  HWY_UNROLL(3)
  for (int chain = 0; chain < kChains; ++chain) {
    const auto bits =
        hn::ShiftRight<8>(hn::TruncateTo(hn::Rebind<std::uint32_t, Words>(), words[chain][0]));
    const auto whole = hn::ConvertTo(Uniforms(), hn::BitCast(hn::RebindToSigned<Uniforms>(), bits));
    use(first + chain * kLanes, hn::Mul(whole, hn::Set(Uniforms(), 0x1p-24F)));
  }
}

/// This and drop_by_mask return how many values they did. `op` is a copy, so no store can alias it.
int draw_and_drop(const op::Dropout op, RandomKey key) {
  const Uniforms d;
  const hn::RebindToSigned<Uniforms> whole;
  const hn::Rebind<std::uint8_t, Uniforms> bytes;
  constexpr int kRun = kChains * hn::MaxLanes(d);
  int index = 0;
  for (; index <= op.count - kRun; index += kRun) {
    draw_uniforms(key, index, [&](int at, hn::Vec<Uniforms> uniform) HWY_ATTR {
      const auto kept = hn::Ge(uniform, hn::Set(d, op.rate));
      const auto y = hn::Div(hn::LoadU(d, op.x + at), hn::Set(d, 1 - op.rate));
      hn::StoreU(hn::IfThenElseZero(kept, y), d, op.y + at);
      if (op.mask == nullptr) return;
      const auto ones = hn::IfThenElseZero(hn::RebindMask(whole, kept), hn::Set(whole, 1));
      hn::StoreU(hn::DemoteTo(bytes, ones), bytes, op.mask + at);
    });
  }
  return index;
}

int drop_by_mask(const op::Dropout op) {
  const hn::ScalableTag<float> d;
  const hn::RebindToSigned<decltype(d)> whole;
  const hn::Rebind<std::uint8_t, decltype(d)> bytes;
  constexpr int kRun = hn::MaxLanes(d);
  int index = 0;
  for (; index <= op.count - kRun; index += kRun) {
    const auto mask = hn::PromoteTo(whole, hn::LoadU(bytes, op.given_mask + index));
    const auto y = hn::Div(hn::LoadU(d, op.x + index), hn::Set(d, 1 - op.rate));
    hn::StoreU(hn::IfThenZeroElse(hn::RebindMask(d, hn::Eq(mask, hn::Zero(whole))), y), d,
               op.y + index);
  }
  return index;
}

void Dropout(const op::Dropout& op) {
  const RandomKey key = dropout_key(op);
  int index = op.given_mask == nullptr ? draw_and_drop(op, key) : drop_by_mask(op);
  for (; index < op.count; ++index) drop_out(op, key, index);
}

}  // namespace fedbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fedbench::cpu {
FEDBENCH_DISPATCH(Dropout)
}  // namespace fedbench::cpu
#endif
