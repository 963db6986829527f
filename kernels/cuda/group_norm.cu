// Group norm and layer norm. A team of threads takes one group of one image.
#include "kernels/cuda/reduce.cuh"

namespace fedbench::cuda {
namespace {

/// A view's value, or 0 if the view is left out.
template <class T>
__device__ float value_at(const View& view, int row, int channel) {
  if (!view) return 0;
  if constexpr (sizeof(T) == 2) {
    return from_bits(std::uint32_t{view.row<T>(row)[channel].bits} << 16);
  } else {
    return view.row<T>(row)[channel];
  }
}

template <class T>
__device__ void set_value(const View& view, int row, int channel, float value) {
  if constexpr (sizeof(T) == 2) {
    view.row<T>(row)[channel] = {static_cast<std::uint16_t>(round_pair(value, 0))};
  } else {
    view.row<T>(row)[channel] = value;
  }
}

/// The group of this thread's team, which is its block, or for a layer norm its warp.
struct OwnGroup {
  int threads;
  int index;  ///< Among [batch, groups].
  int image;
  int width;
  int count;
  int first_row;
  int first_channel;

  __device__ OwnGroup(const Shape& shape, int groups)
      : threads(team_size(shape, groups)),
        index(static_cast<int>(thread_index() / threads)),
        image(index / groups),
        width(shape.channels / groups),
        count(shape.height * shape.width * width),
        first_row(image * shape.height * shape.width),
        first_channel(index % groups * width) {}

  FEDBENCH_PORTABLE static int team_size(const Shape& shape, int groups) {
    return op::is_layer_norm(shape, groups) ? kWarpThreads : kBlockThreads;
  }
  /// Calls visit(row, channel) for this thread's values.
  template <class Visit>
  __device__ void for_values(Visit visit) const {
    for (int i = static_cast<int>(threadIdx.x) % threads; i < count; i += threads) {
      visit(first_row + i / width, first_channel + i % width);
    }
  }
  /// Gives each of the team the sum of their values.
  __device__ double total(float value) const {
    if (threads == kBlockThreads) return block_total(value);
    for (int distance = kWarpThreads / 2; distance > 0; distance /= 2)
      value += __shfl_xor_sync(0xFFFFFFFFU, value, distance);
    return value;
  }
};

template <class Operation>
void launch_teams(void (*kernel)(Operation, Queue), const Queue& queue, const Operation& op) {
  launch_flat(kernel,
              std::int64_t{op.shape.batch} * op.groups * OwnGroup::team_size(op.shape, op.groups),
              queue, op);
}

template <class T>
__global__ void __launch_bounds__(kBlockThreads) group_norm(op::GroupNorm op, Queue queue) {
  if (!enter_client(queue, op)) return;
  const OwnGroup group(op.shape, op.groups);
  if (group.image >= op.shape.batch) return;
  float origin = value_at<T>(op.x, group.first_row, group.first_channel);
  if (group.threads ==
      kWarpThreads) {  // A trained network has channels that are far from the rest.
    origin = 0;
    group.for_values([&](int row, int c) { origin += value_at<T>(op.x, row, c); });
    origin = static_cast<float>(group.total(origin) / group.count);
  }
  float sum = 0;
  float squares = 0;
  group.for_values([&](int row, int c) {
    const float shifted = value_at<T>(op.x, row, c) - origin;
    sum += shifted;
    squares += shifted * shifted;
  });
  const double total = group.total(sum);
  float statistics[2];
  finish_group(op, statistics, group.count, origin, total, group.total(squares));
  if (threadIdx.x % group.threads == 0)
    for_lanes<2>([&](int i) { op.statistics[2 * group.index + i] = statistics[i]; });
  const Bounds bounds = bounds_of(op.activation);
  group.for_values([&](int row, int c) {
    const float norm =
        (value_at<T>(op.x, row, c) - statistics[0]) * statistics[1] * op.gamma[c] + op.beta[c];
    set_value<T>(op.y, row, c, activate(norm + value_at<T>(op.residual, row, c), bounds));
  });
}

/// Writes dbeta, dgamma and any dresidual. Its grid is that of tiles.cuh.
template <class P>
__global__ void __launch_bounds__(kBlockThreads, 2)
    group_parameter_gradients(op::GroupNormGradient op, Queue queue) {
  if (!enter_client(queue, op)) return;
  const int channel = first_channel<P>();
  const int width = op.shape.channels / op.groups;
  const Bounds bounds = bounds_of(op.activation);
  typename P::Floats sums[2]{};
  if (channel < op.shape.channels) {
    for_rows(op.shape.rows(), [&](int row) {
      const P x = P::load(op.x, row, channel);
      const P y = P::load_or_zero(op.y, row, channel);
      const P dy = P::load(op.dy, row, channel);
      const float* of_image =
          op.statistics + row / (op.shape.height * op.shape.width) * op.groups * 2;
      typename P::Floats g;
      for_lanes<P::kLanes>([&](int i) {
        const float* statistics = of_image + (channel + i) / width * 2;
        g[i] = gate(dy[i], y[i], bounds);
        sums[0][i] += g[i];
        sums[1][i] += g[i] * (x[i] - statistics[0]) * statistics[1];
      });
      if (op.dresidual) P::store(op.dresidual, row, channel, [&](int i) { return g[i]; });
    });
  }
  reduce_columns(sums, op.shape.channels, queue, [&](int c, const double* totals) {
    op.dbeta[c] = static_cast<float>(totals[0]);
    op.dgamma[c] = static_cast<float>(totals[1]);
  });
}

template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    group_input_gradient(op::GroupNormGradient op, Queue queue) {
  if (!enter_client(queue, op)) return;
  const OwnGroup group(op.shape, op.groups);
  if (group.image >= op.shape.batch) return;
  const float mean = op.statistics[2 * group.index];
  const float inverse = op.statistics[2 * group.index + 1];
  const Bounds bounds = bounds_of(op.activation);
  const auto unit = [&](int row, int c) { return (value_at<T>(op.x, row, c) - mean) * inverse; };
  const auto dunit = [&](int row, int c) {
    return op.gamma[c] * gate(value_at<T>(op.dy, row, c), value_at<T>(op.y, row, c), bounds);
  };
  float plain = 0;
  float weighted = 0;
  group.for_values([&](int row, int c) {
    plain += dunit(row, c);
    weighted += dunit(row, c) * unit(row, c);
  });
  const auto offset = static_cast<float>(group.total(plain) / group.count);
  const auto slope = static_cast<float>(group.total(weighted) / group.count);
  group.for_values([&](int row, int c) {
    set_value<T>(
        op.dx, row, c,
        inverse * (dunit(row, c) - offset - slope * unit(row, c)) + value_at<T>(op.addend, row, c));
  });
}

}  // namespace

void run(const Queue& queue, const op::GroupNorm& op) {
  launch_teams(op.element == Element::float32 ? group_norm<float> : group_norm<Bfloat16>, queue,
               op);
}

void run(const Queue& queue, const op::GroupNormGradient& op) {
  const auto body = [&]<class P>(P) {
    launch_tiles<P>(group_parameter_gradients<P>, op.shape, kReductionSpread, queue, op, queue);
  };
  with_widest_pack(op.element, op.shape.channels, body, op.x, op.y, op.dy, op.dresidual);
  launch_teams(
      op.element == Element::float32 ? group_input_gradient<float> : group_input_gradient<Bfloat16>,
      queue, op);
}

}  // namespace fedbench::cuda
