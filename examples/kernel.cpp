// SGD as a plain loop: the variant `kernel.sgd=plain`.
#include "kernels/cpu/variant.hpp"

namespace {

using namespace fedbench;

void plain(const op::Sgd& op) {
  const auto* gradients = static_cast<const float*>(op.values.gradients);
  for (std::int64_t i = 0; i < op.values.count; ++i) {
    float step = gradients[i];
    // Without momentum, the velocity may be null.
    if (op.velocity != nullptr) step = op.velocity[i] = op.momentum * op.velocity[i] + step;
    op.values.weights[i] -= op.learning_rate * step;
  }
}

const cpu::Variant kPlain("plain", plain);

}  // namespace
