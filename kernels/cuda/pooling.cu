// Pooling. The gradients gather from the outputs, so no two threads add to one value.
#include "kernels/cuda/tiles.cuh"

namespace fedbench::cuda {
namespace {

/// Calls body(row, channel) for each of this thread's packs of `shape`.
template <class P, class Body>
__device__ void for_packs(const Shape& shape, Body body) {
  const int channel = first_channel<P>();
  if (channel < shape.channels) for_rows(shape.rows(), [&](int row) { body(row, channel); });
}

template <class P>
using Places = Lanes<std::uint8_t, P::kLanes>;

template <class P>
__device__ void add_to(typename P::Floats& sum, const P& values) {
  for_lanes<P::kLanes>([&](int i) { sum[i] += values[i]; });
}

template <class P>
__global__ void __launch_bounds__(kBlockThreads, 4)
    max_pool(op::MaxPool op, Shape output, Queue queue) {
  if (!enter_client(queue, op, output)) return;
  for_packs<P>(output, [&](int row, int channel) {
    typename P::Floats best{};
    Places<P> winners{};
    bool first = true;
    for_each_input(op.window, op.input, pixel_at(output, row), [&](int place, int source) {
      const P x = P::load(op.x, source, channel);
      for_lanes<P::kLanes>([&](int i) {
        if (first || (!(x[i] <= best[i]) && !std::isnan(best[i]))) {
          best[i] = x[i];
          winners[i] = static_cast<std::uint8_t>(place);
        }
      });
      first = false;
    });
    P::store(op.y, row, channel, [&](int i) { return best[i]; });
    if (op.winners != nullptr)
      winners.store(op.winners + std::int64_t{row} * output.channels + channel);
  });
}

template <class P>
__global__ void __launch_bounds__(kBlockThreads, 4)
    max_pool_gradient(op::MaxPoolGradient op, Shape output, Queue queue) {
  if (!enter_client(queue, op, output)) return;
  for_packs<P>(op.input, [&](int row, int channel) {
    typename P::Floats sum{};
    add_to(sum, P::load_or_zero(op.addend, row, channel));
    for_each_output(op.window, output, pixel_at(op.input, row), [&](int place, int source) {
      const P dy = P::load(op.dy, source, channel);
      const auto winners =
          Places<P>::load(op.winners + std::int64_t{source} * output.channels + channel);
      for_lanes<P::kLanes>([&](int i) { sum[i] += winners[i] == place ? dy[i] : 0.0F; });
    });
    P::store(op.dx, row, channel, [&](int i) { return sum[i]; });
  });
}

template <class P>
__global__ void __launch_bounds__(kBlockThreads, 4)
    average_pool(op::AveragePool op, Shape output, Queue queue) {
  if (!enter_client(queue, op, output)) return;
  const float share = 1 / static_cast<float>(op.window.height * op.window.width);
  for_packs<P>(output, [&](int row, int channel) {
    typename P::Floats sum{};
    for_each_input(op.window, op.input, pixel_at(output, row),
                   [&](int, int source) { add_to(sum, P::load(op.x, source, channel)); });
    P::store(op.y, row, channel, [&](int i) { return sum[i] * share; });
  });
}

template <class P>
__global__ void __launch_bounds__(kBlockThreads, 2)
    normalised_pool(op::NormalisedPool op, Shape output) {
  const op::AveragePool& pool = op.pool;
  const int channel = first_channel<P>();
  if (channel >= output.channels) return;
  typename P::Floats mean, scale, beta;
  for_lanes<P::kLanes>([&](int i) {
    mean[i] = op.terms.mean[channel + i];
    scale[i] =
        op.terms.gamma[channel + i] / sqrtf(op.terms.variance[channel + i] + op.terms.epsilon);
    beta[i] = op.terms.beta[channel + i];
  });
  const Bounds bounds = bounds_of(op.activation);
  const float share = 1 / static_cast<float>(pool.window.height * pool.window.width);
  for_rows(output.rows(), [&](int row) {
    typename P::Floats sum{};
    for_each_input(pool.window, pool.input, pixel_at(output, row), [&](int, int source) {
      const P x = P::load(pool.x, source, channel);
      for_lanes<P::kLanes>(
          [&](int i) { sum[i] += activate((x[i] - mean[i]) * scale[i] + beta[i], bounds); });
    });
    P::store(pool.y, row, channel, [&](int i) { return sum[i] * share; });
  });
}

template <class P>
__global__ void __launch_bounds__(kBlockThreads, 4)
    average_pool_gradient(op::AveragePoolGradient op, Shape output, Queue queue) {
  if (!enter_client(queue, op, output)) return;
  const float share = 1 / static_cast<float>(op.window.height * op.window.width);
  for_packs<P>(op.input, [&](int row, int channel) {
    const P addend = P::load_or_zero(op.addend, row, channel);
    typename P::Floats sum{};
    for_each_output(op.window, output, pixel_at(op.input, row),
                    [&](int, int source) { add_to(sum, P::load(op.dy, source, channel)); });
    P::store(op.dx, row, channel, [&](int i) { return sum[i] * share + addend[i]; });
  });
}

template <class P>
__global__ void __launch_bounds__(kBlockThreads, 4)
    global_pool(op::GlobalPool op, Shape output, Queue queue) {
  if (!enter_client(queue, op, output)) return;
  const int area = op.input.height * op.input.width;
  for_packs<P>(output, [&](int image, int channel) {
    typename P::Floats sum{};
    for (int row = image * area; row < (image + 1) * area; ++row)
      add_to(sum, P::load(op.x, row, channel));
    for_lanes<P::kLanes>([&](int i) { sum[i] /= static_cast<float>(area); });
    sum.store(op.y + std::int64_t{image} * output.channels + channel);
  });
}

template <class P>
__global__ void __launch_bounds__(kBlockThreads, 4)
    global_pool_gradient(op::GlobalPoolGradient op, Queue queue) {
  if (!enter_client(queue, op)) return;
  const int area = op.input.height * op.input.width;
  const float share = 1 / static_cast<float>(area);
  for_packs<P>(op.input, [&](int row, int channel) {
    const auto dy = P::Floats::load(op.dy + std::int64_t{row / area} * op.input.channels + channel);
    const P addend = P::load_or_zero(op.addend, row, channel);
    P::store(op.dx, row, channel, [&](int i) { return dy[i] * share + addend[i]; });
  });
}

template <class Pool>
Shape output_of(const Pool& op) {
  return op.window.output(op.input, op.input.channels);
}

}  // namespace

void run(const Queue& queue, const op::MaxPool& op) {
  const auto body = [&]<class P>(P) {
    launch_tiles<P>(max_pool<P>, output_of(op), kWindowSpread, queue, op, output_of(op), queue);
  };
  with_widest_pack(op.element, op.input.channels, body, op.x, op.y, op.winners);
}

void run(const Queue& queue, const op::MaxPoolGradient& op) {
  const auto body = [&]<class P>(P) {
    launch_tiles<P>(max_pool_gradient<P>, op.input, kWindowSpread, queue, op, output_of(op), queue);
  };
  with_widest_pack(op.element, op.input.channels, body, op.dy, op.winners, op.addend, op.dx);
}

void run(const Queue& queue, const op::AveragePool& op) {
  const auto body = [&]<class P>(P) {
    launch_tiles<P>(average_pool<P>, output_of(op), kWindowSpread, queue, op, output_of(op), queue);
  };
  with_widest_pack(op.element, op.input.channels, body, op.x, op.y);
}

void run(const Queue& queue, const op::NormalisedPool& op) {
  const Shape output = output_of(op.pool);
  const auto body = [&]<class P>(P) {
    launch_tiles<P>(normalised_pool<P>, output, kMapSpread, queue, op, output);
  };
  with_widest_pack(op.pool.element, output.channels, body, op.pool.x, op.pool.y);
}

void run(const Queue& queue, const op::AveragePoolGradient& op) {
  const auto body = [&]<class P>(P) {
    launch_tiles<P>(average_pool_gradient<P>, op.input, kWindowSpread, queue, op, output_of(op),
                    queue);
  };
  with_widest_pack(op.element, op.input.channels, body, op.dy, op.addend, op.dx);
}

void run(const Queue& queue, const op::GlobalPool& op) {
  const Shape output{op.input.batch, 1, 1, op.input.channels};
  const auto body = [&]<class P>(P) {
    launch_tiles<P>(global_pool<P>, output, kWindowSpread, queue, op, output, queue);
  };
  with_widest_pack(op.element, op.input.channels, body, op.x, op.y);
}

void run(const Queue& queue, const op::GlobalPoolGradient& op) {
  const auto body = [&]<class P>(P) {
    launch_tiles<P>(global_pool_gradient<P>, op.input, kWindowSpread, queue, op, queue);
  };
  with_widest_pack(op.element, op.input.channels, body, op.dy, op.addend, op.dx);
}

}  // namespace fedbench::cuda
