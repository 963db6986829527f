// A small network and some rows of its activations in one block's memory, and its forward pass. One
// thread takes each sum in order, so the bits depend neither on the block's size nor on whether
// that memory is shared or global.
#pragma once

#include <algorithm>

#include "kernels/cuda/kernels.hpp"
#include "kernels/cuda/pack.cuh"

namespace fedbench::cuda {

using Quad = Lanes<float, 4>;

/// A layer's layout, in floats. Pitches and offsets are multiples of four.
struct MlpLayer {
  int units;
  int pitch;    ///< Its units, then a 1 that the biases multiply, then zeros.
  int values;   ///< The offset of its values in a row of activations.
  int dy;       ///< The offset there of the loss's gradient by its pre-activations.
  int weights;  ///< The offset of its weights, [round_up(units, 4), the previous layer's pitch].
};

/// A block's memory holds rows() rows of activations, the weights, and the optimiser's arrays.
struct MlpLayout {
  int last;
  MlpLayer layers[kMaxMlpLayers + 1];  ///< The first is the inputs.
  int row_bits;                        ///< log2 of the number of rows.
  int stride;                          ///< Floats from one row to the next.
  int weight_floats;
  int floats;

  [[nodiscard]] FEDBENCH_PORTABLE int rows() const { return 1 << row_bits; }
};

/// `copies` is the number of floats kept per weight. With 1, for prediction, rows have no dy.
inline MlpLayout lay_out(const MlpShape& shape, int row_bits, int copies) {
  MlpLayout layout{.last = shape.layers, .row_bits = row_bits};
  for (int l = 0; l <= shape.layers; ++l) {
    const int units = shape.widths[l];
    const int pitch = round_up(units + 1, 4);
    layout.layers[l] = {units, pitch, layout.stride, layout.stride + pitch, layout.weight_floats};
    layout.stride += pitch;
    if (l == 0) continue;
    if (copies > 1) layout.stride += round_up(units, 4);
    layout.weight_floats += round_up(units, 4) * layout.layers[l - 1].pitch;
  }
  layout.stride |= 4;  // With an odd number of quads per row, eight rows use different banks.
  layout.floats = layout.rows() * layout.stride + copies * layout.weight_floats;
  return layout;
}

/// Every thread of the block must make each call, and their number must be a multiple of the rows.
/// A thread's tile is `tile_rows` rows of four units.
template <int tile_rows>
class MlpBlock {
 public:
  __device__ MlpBlock(const MlpLayout& layout, float* memory) : layout_(layout), memory_(memory) {}

  [[nodiscard]] __device__ static int thread() { return static_cast<int>(threadIdx.x); }
  [[nodiscard]] __device__ static int threads() { return static_cast<int>(blockDim.x); }
  [[nodiscard]] __device__ float* row(int index) const { return memory_ + index * layout_.stride; }
  [[nodiscard]] __device__ float* weights() const { return row(layout_.rows()); }

  /// Calls visit(index in a flat model, index in weights()) for each parameter.
  template <class Visit>
  __device__ void for_parameters(Visit visit) const {
    int first = 0;
    for (int l = 1; l <= layout_.last; ++l) {
      const MlpLayer in = layout_.layers[l - 1];
      const MlpLayer out = layout_.layers[l];
      const int biases = in.units * out.units;
      FEDBENCH_UNROLL_BY(4)
      for (int i = thread(); i < biases + out.units; i += threads()) {
        const int unit = i < biases ? i / in.units : i - biases;
        const int input = i < biases ? i - unit * in.units : in.units;
        visit(first + i, out.weights + unit * in.pitch + input);
      }
      first += biases + out.units;
    }
  }

  /// Loads a model and zeroes all other memory. A barrier must come before the weights are read.
  __device__ void load(const float* __restrict__ model) const {
    __syncthreads();
    for (int i = 4 * thread(); i < layout_.floats; i += 4 * threads()) Quad{}.store(memory_ + i);
    __syncthreads();
    for_parameters([&](int flat, int place) { weights()[place] = model[flat]; });
    if (thread() >= layout_.rows()) return;
    for (int l = 0; l < layout_.last; ++l) {
      row(thread())[layout_.layers[l].values + layout_.layers[l].units] = 1;
    }
  }

  /// Several threads share the loading of each row: this thread's row, and whether it is the first.
  [[nodiscard]] __device__ int own_row() const { return own_row_; }
  [[nodiscard]] __device__ bool leads_row() const { return thread() == own_row_ * helpers(); }

  __device__ void set_inputs(const float* __restrict__ features) const {
    FEDBENCH_UNROLL_BY(4)
    for (int i = thread() - own_row_ * helpers(); i < layout_.layers[0].units; i += helpers()) {
      row(own_row_)[i] = features[i];
    }
  }

  /// Calls visit(its rows, its first unit) for each tile that reaches into the first `rows` rows.
  /// Neighbouring threads take neighbouring rows, and so read the same weights.
  template <class Visit>
  __device__ void for_tiles(int rows, int units, Visit visit) const {
    const int bits = layout_.row_bits - tile_rows / 2;
    static_assert(tile_rows == 1 || tile_rows == 2);
    const int first = thread() & ((1 << bits) - 1);
    if (first >= rows) return;
    int tile[tile_rows];
    for_lanes<tile_rows>([&](int r) { tile[r] = first + (r << bits); });
    FEDBENCH_UNROLL_BY(1)
    for (int unit = 4 * (thread() >> bits); unit < units; unit += 4 * (threads() >> bits)) {
      visit(tile, unit);
    }
  }

  /// Calls finish(row, its probability) for each row.
  template <class Finish>
  __device__ void forward(int rows, Finish finish) const {
    for (int l = 1; l <= layout_.last; ++l) {
      const MlpLayer in = layout_.layers[l - 1];
      const MlpLayer out = layout_.layers[l];
      __syncthreads();
      for_tiles(rows, out.units, [&](const int(&tile)[tile_rows], int unit) {
        Quad sums[tile_rows]{};
        add_products(tile, in, weights() + out.weights + unit * in.pitch, sums);
        for_lanes<tile_rows>([&](int r) {
          if (l < layout_.last) {
            rectify(sums[r], out.units - unit).store(row(tile[r]) + out.values + unit);
          } else if (tile[r] < rows) {
            finish(tile[r], __fdividef(1, 1 + expf(-sums[r][0])));
          }
        });
      });
    }
  }

 private:
  [[nodiscard]] __device__ int helpers() const { return threads() >> layout_.row_bits; }

  __device__ void add_products(const int (&tile)[tile_rows], const MlpLayer& in,
                               const float* four_units, Quad (&sums)[tile_rows]) const {
    FEDBENCH_UNROLL_BY(2)
    for (int i = 0; i < in.pitch; i += 4) {
      Quad x[tile_rows];
      for_lanes<tile_rows>([&](int r) { x[r] = Quad::load(row(tile[r]) + in.values + i); });
      for_lanes<4>([&](int unit) {
        const Quad w = Quad::load(four_units + unit * in.pitch + i);
        for_lanes<4 * tile_rows>(
            [&](int k) { sums[k / 4][unit] = fmaf(x[k / 4][k % 4], w[k % 4], sums[k / 4][unit]); });
      });
    }
  }

  /// Applies ReLU to the first `units` sums, propagating NaN, and pads them with a 1 and zeros.
  __device__ static Quad rectify(Quad sums, int units) {
    for_lanes<4>([&](int i) {
      if (i > units || sums[i] < 0) sums[i] = 0;
      if (i == units) sums[i] = 1;
    });
    return sums;
  }

  const MlpLayout& layout_;
  float* memory_;
  int own_row_ = thread() / helpers();
};

/// Where a block's memory lies: in shared memory if that is large enough.
enum class Home : bool { shared, global };

template <Home home>
__device__ inline float* block_memory(const MlpLayout& layout, float* scratch) {
  if constexpr (home == Home::shared) return dynamic_shared_floats();
  return scratch + std::int64_t{blockIdx.x} * layout.floats;
}

/// Launches `in_shared` if the layout fits in shared memory, and else `in_global`. Blocks stride
/// over the jobs. The kernel's last parameter gets the global scratch memory.
template <class Kernel, class... Arguments>
void launch_mlp_blocks(const Queue& queue, BlockResources& resources, Kernel in_shared,
                       Kernel in_global, const MlpLayout& layout, int jobs, int threads,
                       const Arguments&... arguments) {
  if (jobs == 0) return;
  const std::size_t bytes = sizeof(float) * layout.floats;
  if (bytes <= resources.shared_bytes()) {
    check(cudaFuncSetAttribute(in_shared, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(resources.shared_bytes())),
          "cudaFuncSetAttribute");
    return launch_sharing(bytes, in_shared, dim3(jobs), dim3(threads), queue.stream, layout,
                          arguments..., nullptr);
  }
  constexpr std::size_t kScratchBytes = 256 << 20;
  const std::size_t blocks = std::clamp<std::size_t>(kScratchBytes / bytes, 1, jobs);
  launch(in_global, dim3(static_cast<unsigned>(blocks)), dim3(threads), queue.stream, layout,
         arguments..., resources.scratch(blocks * bytes));
}

}  // namespace fedbench::cuda
