// Dropout, with Philox across the lanes. It gives the bits of drop_out().
#include "kernels/cpu/dispatch.hpp"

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

/// key.uniform(index) for indices below 2^32.
HWY_INLINE hn::Vec<Uniforms> uniforms(RandomKey key, hn::Vec<Words> index) {
  const Words d;
  auto word0 = index;
  auto word1 = hn::Zero(d);
  auto word2 = hn::Zero(d);
  auto word3 = hn::Zero(d);
#pragma GCC unroll 10
  for (std::uint64_t round = 0; round < 10; ++round) {
    const auto first = wide_product(word0, 0xD2511F53);
    const auto second = wide_product(word2, 0xCD9E8D57);
    const auto key0 = hn::Set(d, key.value + round * 0x9E3779B9);
    const auto key1 = hn::Set(d, (key.value >> 32) + round * 0xBB67AE85);
    word0 = hn::Xor(hn::ShiftRight<32>(second), hn::Xor(word1, key0));
    word2 = hn::Xor(hn::ShiftRight<32>(first), hn::Xor(word3, key1));
    word1 = second;
    word3 = first;
  }
  const auto bits = hn::ShiftRight<8>(hn::TruncateTo(hn::Rebind<std::uint32_t, Words>(), word0));
  const auto whole = hn::ConvertTo(Uniforms(), hn::BitCast(hn::RebindToSigned<Uniforms>(), bits));
  return hn::Mul(whole, hn::Set(Uniforms(), 0x1p-24F));
}

void Dropout(const op::Dropout& shared) {
  const op::Dropout op = shared;  // A copy, which the stores below cannot alias.
  const RandomKey key = dropout_key(op);
  const Uniforms d;
  const auto lanes = static_cast<int>(hn::Lanes(d));
  const auto rate = hn::Set(d, op.rate);
  const auto kept = hn::Set(d, 1 - op.rate);
  auto indices = hn::Iota(Words(), 0);
  int index = 0;
  for (; index <= op.count - lanes; index += lanes) {
    auto y = hn::Div(hn::LoadU(d, op.x + index), kept);
    if (op.rate > 0) y = hn::IfThenElseZero(hn::Ge(uniforms(key, indices), rate), y);
    hn::StoreU(y, d, op.y + index);
    indices = hn::Add(indices, hn::Set(Words(), lanes));
  }
  for (; index < op.count; ++index) drop_out(op, key, index);
}

}  // namespace fedbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fedbench::cpu {
FEDBENCH_DISPATCH(Dropout)
}  // namespace fedbench::cpu
#endif
