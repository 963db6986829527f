// The textbook's moments: one pass for the mean, and one for the squares about it. It reads x twice
// where the default reads it once, and loses no accuracy to a first row that is far from the mean.
#include "kernels/cpu/column_sums.hpp"
#include "kernels/cpu/dispatch.hpp"
#include "kernels/cpu/variant.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/variants/moments_two_pass.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fedbench::cpu::HWY_NAMESPACE {

/// means[c] = the mean over the rows of term(tag, x, c).
template <class Term>
void column_means(const op::Moments& op, float* means, Term term) {
  ColumnSums sums(op.shape.channels);
  float* partial = sums.partial();
  for (int row = 0; row < op.shape.rows(); ++row, sums.end_row()) {
    const float* x = op.x.row<float>(row);
    for_vectors(op.shape.channels, [=](auto d, int c) HWY_ATTR {
      add_to(d, partial + c, term(d, hn::LoadU(d, x + c), c));
    });
  }
  for (int c = 0; c < op.shape.channels; ++c) {
    means[c] = static_cast<float>(sums.total(c) / op.shape.rows());
  }
}

void TwoPassMoments(const op::Moments& op) {
  column_means(op, op.mean, [](auto /*d*/, auto x, int /*c*/) HWY_ATTR { return x; });
  column_means(op, op.variance, [mean = op.mean](auto d, auto x, int c) HWY_ATTR {
    const auto apart = hn::Sub(x, hn::LoadU(d, mean + c));
    return hn::Mul(apart, apart);
  });
}

}  // namespace fedbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fedbench::cpu {
namespace {

HWY_EXPORT(TwoPassMoments);
void two_pass(const op::Moments& op) { HWY_DYNAMIC_DISPATCH(TwoPassMoments)(op); }

const Variant kRegistered("two_pass", two_pass);

}  // namespace
}  // namespace fedbench::cpu
#endif
