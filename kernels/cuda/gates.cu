// Smooth activations, and products with a factor for each channel.
#include "kernels/cuda/reduce.cuh"

namespace fedbench::cuda {
namespace {

/// See is_gate_alone.
struct Gate {
  float value;
  float derivative;
};

__device__ Gate gate_of(Curve curve, float x) {
  if (curve == Curve::hardswish || curve == Curve::hardsigmoid)
    return {activate(x / 6 + 0.5F, {0, 1}), fabsf(x) < 3 ? 1.0F / 6 : 0};
  if (curve == Curve::gelu) return {erfcf(x * -0.70710678F) / 2, expf(x * x / -2) * 0.39894228F};
  const bool cubic = curve == Curve::gelu_tanh;
  const float value = 1 / (1 + expf(cubic ? -x * (kGeluLinear + kGeluCubic * x * x) : -x));
  return {value, value * (1 - value) * (cubic ? kGeluLinear + 3 * kGeluCubic * x * x : 1)};
}

/// With no dy, it writes the curve itself to dx.
template <class P>
__global__ void __launch_bounds__(kBlockThreads) apply_curve(op::ActivateGradient op, Queue queue) {
  if (!enter_client(queue, op)) return;
  const int channel = first_channel<P>();
  if (channel >= op.shape.channels) return;
  const bool alone = is_gate_alone(op.curve);
  for_rows(op.shape.rows(), [&](int row) {
    const P x = P::load(op.x, row, channel);
    const P dy = P::load_or_zero(op.dy, row, channel);
    const P addend = P::load_or_zero(op.addend, row, channel);
    P::store(op.dx, row, channel, [&](int i) {
      const auto [value, derivative] = gate_of(op.curve, x[i]);
      if (!op.dy) return alone ? value : x[i] * value;
      return dy[i] * (alone ? derivative : value + x[i] * derivative) + addend[i];
    });
  });
}

template <class P>
__global__ void __launch_bounds__(kBlockThreads) scale(op::Scale op, Queue queue) {
  if (!enter_client(queue, op)) return;
  const int channel = first_channel<P>();
  if (channel >= op.shape.channels) return;
  for_rows(op.shape.rows(), [&](int row) {
    const std::int64_t image = op.by_image ? row / (op.shape.height * op.shape.width) : 0;
    const auto factors = P::Floats::load(op.factors + image * op.shape.channels + channel);
    const P x = P::load(op.x, row, channel);
    P::store(op.y, row, channel, [&](int i) { return x[i] * factors[i]; });
  });
}

/// Writes one row's dx, and adds its terms of dfactors to `sums`.
template <class P>
__device__ void scale_back(const op::ScaleGradient& op, const float* factors, int row, int channel,
                           typename P::Floats& sums) {
  const auto own = P::Floats::load(factors + channel);
  const P x = P::load(op.x, row, channel);
  const P dy = P::load(op.dy, row, channel);
  const P addend = P::load_or_zero(op.addend, row, channel);
  for_lanes<P::kLanes>([&](int i) { sums[i] += dy[i] * x[i]; });
  P::store(op.dx, row, channel, [&](int i) { return dy[i] * own[i] + addend[i]; });
}

template <class P>
__global__ void __launch_bounds__(kBlockThreads, 2)
    shared_scale_gradient(op::ScaleGradient op, Queue queue) {
  if (!enter_client(queue, op)) return;
  const int channel = first_channel<P>();
  typename P::Floats sums[1]{};
  if (channel < op.shape.channels)
    for_rows(op.shape.rows(),
             [&](int row) { scale_back<P>(op, op.factors, row, channel, sums[0]); });
  reduce_columns(sums, op.shape.channels, queue, [&](int c, const double* totals) {
    op.dfactors[c] = static_cast<float>(totals[0]);
  });
}

/// A block takes one tile of one image: blockIdx.x is the image, and blockIdx.y the tile.
template <class P>
__global__ void __launch_bounds__(kBlockThreads, 2)
    image_scale_gradient(op::ScaleGradient op, Queue queue) {
  const auto image = static_cast<int>(blockIdx.x);
  if (!enter_client(queue, op) || image >= op.shape.batch) return;
  __shared__ float totals[kTilePacks * P::kLanes];
  const int area = op.shape.height * op.shape.width;
  const int width = static_cast<int>(blockDim.x) * P::kLanes;
  const int first = static_cast<int>(blockIdx.y) * width;
  const int channel = first + static_cast<int>(threadIdx.x) * P::kLanes;
  const std::int64_t offset = std::int64_t{image} * op.shape.channels;
  typename P::Floats sums[1]{};
  for (auto pixel = static_cast<int>(threadIdx.y); pixel < area && channel < op.shape.channels;
       pixel += static_cast<int>(blockDim.y)) {
    scale_back<P>(op, op.factors + offset, image * area + pixel, channel, sums[0]);
  }
  sum_over_block(sums, totals);
  const int column = thread_in_block();  // The thread that has just written it.
  if (column < width && first + column < op.shape.channels)
    op.dfactors[offset + first + column] = totals[column];
}

}  // namespace

void run(const Queue& queue, const op::Activate& op) {
  run(queue, op::ActivateGradient{op.shape, op.element, op.curve, op.x, {}, {}, op.y});
}

void run(const Queue& queue, const op::ActivateGradient& op) {
  const auto body = [&]<class P>(P) {
    launch_tiles<P>(apply_curve<P>, op.shape, kMapSpread, queue, op, queue);
  };
  with_widest_pack(op.element, op.shape.channels, body, op.x, op.dy, op.addend, op.dx);
}

void run(const Queue& queue, const op::Scale& op) {
  const auto body = [&]<class P>(P) {
    launch_tiles<P>(scale<P>, op.shape, kMapSpread, queue, op, queue);
  };
  with_widest_pack(op.element, op.shape.channels, body, op.x, op.factors, op.y);
}

void run(const Queue& queue, const op::ScaleGradient& op) {
  const auto body = [&]<class P>(P) {
    if (!op.by_image)
      return launch_tiles<P>(shared_scale_gradient<P>, op.shape, kReductionSpread, queue, op,
                             queue);
    const auto [grid, block] = tiles_of<P>(op.shape, kReductionSpread, queue);
    launch(image_scale_gradient<P>, dim3(op.shape.batch, grid.x, grid.z), block, queue.stream, op,
           queue);
  };
  with_widest_pack(op.element, op.shape.channels, body, op.x, op.factors, op.dy, op.addend, op.dx);
}

}  // namespace fedbench::cuda
