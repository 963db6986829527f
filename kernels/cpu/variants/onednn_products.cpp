// oneDNN's direct convolutions and SGEMM, single-threaded, as a baseline for our kernels.
#include "kernels/cpu/onednn.hpp"
#include "kernels/cpu/variant.hpp"

namespace fedbench::cpu {
namespace {

OneDnn& library() {
  thread_local OneDnn of_this_thread(1);
  return of_this_thread;
}

template <class Pass>
void by_onednn(const Pass& op) {
  library().run(op);
}

const Variant kForward("onednn", by_onednn<op::Convolution>);
const Variant kInputGradient("onednn", by_onednn<op::ConvolutionInputGradient>);
const Variant kWeightGradient("onednn", by_onednn<op::ConvolutionWeightGradient>);
const Variant kMatrixProduct("onednn", by_onednn<op::MatrixProduct>);

}  // namespace
}  // namespace fedbench::cpu
