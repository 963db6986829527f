// Adam as a grid-stride loop. A thread computes the bias corrections once for many weights, where
// the default kernel computes them for every four.
#include <algorithm>

#include "kernels/cuda/pack.cuh"
#include "kernels/cuda/variant.hpp"

namespace fedbench::cuda {
namespace {

constexpr int kLanes = 4;
/// Eight blocks for each of an H100's 132 multiprocessors.
constexpr std::int64_t kMaxBlocks = 1056;

template <class T>
__global__ void __launch_bounds__(kBlockThreads) adam_grid_stride(op::Adam op) {
  using Floats = Lanes<float, kLanes>;
  const AdamFactors factors = factors_of(op);
  const std::int64_t stride = std::int64_t{gridDim.x} * kBlockThreads * kLanes;
  for (std::int64_t at = thread_index() * kLanes; at < op.values.count; at += stride) {
    const auto g = Pack<T, kLanes>::load(static_cast<const T*>(op.values.gradients) + at);
    Floats weights = Floats::load(op.values.weights + at);
    Floats first = Floats::load(op.first_moment + at);
    Floats second = Floats::load(op.second_moment + at);
    for_lanes<kLanes>([&](int i) {
      first[i] += factors.gain1 * (g[i] - first[i]);
      second[i] += factors.gain2 * (g[i] * g[i] - second[i]);
      weights[i] -=
          factors.step * (first[i] / (sqrtf(second[i]) * factors.correction + op.epsilon));
    });
    first.store(op.first_moment + at);
    second.store(op.second_moment + at);
    weights.store(op.values.weights + at);
    if (Pack<T, kLanes>::kHalf) {
      Pack<Bfloat16, kLanes>::store(op.values.rounded + at, [&](int i) { return weights[i]; });
    }
  }
}

void grid_stride(const Queue& queue, const op::Adam& op) {
  launch_flat(
      op.values.element == Element::float32 ? adam_grid_stride<float> : adam_grid_stride<Bfloat16>,
      std::min(op.values.count / kLanes, kMaxBlocks * kBlockThreads), queue.stream, op);
}

const Variant kRegistered("grid_stride", grid_stride);

}  // namespace
}  // namespace fedbench::cuda
