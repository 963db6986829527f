// Kernels that are wrong on purpose, for test programs alone: link the target broken_variant.
//
// `--set kernel.OP=broken` selects one for normalise, adam or encode_update. FEDBENCH_BREAK=OP
// makes it the default, as on a faulty machine. `wrong_when_large`, for the three convolution
// passes, spoils a single value, and only at a size that no small case has.
#include <cstdlib>

#include "kernels/cpu/convolution/thin.hpp"
#include "kernels/cpu/onednn.hpp"
#include "kernels/cpu/variant.hpp"

namespace fedbench::cpu {
namespace {

void broken_normalise(const op::Normalise& op) {
  run(op);
  *op.y.row<float>(op.shape.rows() - 1) += 0.5F;
}

void broken_adam(const op::Adam& op) {
  op::Adam hasty = op;
  hasty.learning_rate *= 1.1F;
  run(hasty);
}

void broken_encoding(const op::EncodeUpdate& op) {
  run(op);
  op.sum[op.count - 1] += std::int64_t{1} << 40;
}

template <class Typed>
Variant broken(void (*kernel)(const Typed&)) {
  const char* faulty = std::getenv("FEDBENCH_BREAK");
  const bool by_default = faulty != nullptr && name_of(Typed{}) == faulty;
  return {by_default ? "default" : "broken", kernel};
}

float& last_of(void* values, std::int64_t count) { return static_cast<float*>(values)[count - 1]; }
float& last_result(const op::Convolution& op) { return last_of(op.y, op.shape.output().size()); }
float& last_result(const op::ConvolutionInputGradient& op) {
  return last_of(op.dx, op.shape.input.size());
}
float& last_result(const op::ConvolutionWeightGradient& op) {
  return last_of(op.dweights, op.shape.weight_count());
}

template <class Pass>
void spoil_last(const Pass& op) {
  OneDnn(1).run(op);
  last_result(op) = 1.5F * last_result(op) + 0.1F;
}

template <class Pass>
Variant wrong_when_large() {
  return {"wrong_when_large", spoil_last<Pass>,
          +[](const Pass& op) { return op.shape.input.batch > 4 && !is_thin(op.shape); }};
}

const std::vector<Variant> kRegistered{broken(broken_normalise),
                                       broken(broken_adam),
                                       broken(broken_encoding),
                                       wrong_when_large<op::Convolution>(),
                                       wrong_when_large<op::ConvolutionInputGradient>(),
                                       wrong_when_large<op::ConvolutionWeightGradient>()};

}  // namespace
}  // namespace fedbench::cpu
