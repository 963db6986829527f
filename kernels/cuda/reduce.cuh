// Column sums in two stages and a fixed order, so their bits do not depend on scheduling. Each
// block leaves its sums in memory, and whichever block of a tile ends last adds them up.
#pragma once

#include "kernels/cuda/tiles.cuh"

namespace fedbench::cuda {

inline constexpr int kWarpThreads = 32;
inline constexpr int kBlockWarps = kBlockThreads / kWarpThreads;

__device__ inline int thread_in_block() {
  return static_cast<int>(threadIdx.y * blockDim.x + threadIdx.x);
}

/// Gives every thread of a block of kBlockThreads the sum of their values.
__device__ inline double block_total(double value) {
  __shared__ double by_thread[kBlockThreads];
  const int thread = thread_in_block();
  __syncthreads();  // An earlier call's total may still be wanted.
  by_thread[thread] = value;
  for (int half = kBlockThreads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (thread < half) by_thread[thread] += by_thread[thread + half];
  }
  __syncthreads();
  return by_thread[0];
}

/// Writes the block's sums to `out`, as [terms, the tile's channels].
template <int terms, int lanes>
__device__ inline void sum_over_block(Lanes<float, lanes> (&sums)[terms], float* out) {
  __shared__ float by_warp[kBlockWarps][terms * kTilePacks * lanes];
  const int thread = thread_in_block();
  const int across = static_cast<int>(blockDim.x);
  for (int distance = kWarpThreads / 2; distance >= across; distance /= 2) {
    for_lanes<terms * lanes>([&](int i) {
      float& sum = sums[i / lanes][i % lanes];
      sum += __shfl_xor_sync(0xFFFFFFFFU, sum, distance);
    });
  }
  if (thread % kWarpThreads < across) {
    for_lanes<terms * lanes>([&](int i) {
      const int column = (i / lanes * across + thread % kWarpThreads) * lanes + i % lanes;
      by_warp[thread / kWarpThreads][column] = sums[i / lanes][i % lanes];
    });
  }
  __syncthreads();
  for (int column = thread; column < terms * across * lanes; column += kBlockThreads) {
    float total = 0;
    for_lanes<kBlockWarps>([&](int warp) { total += by_warp[warp][column]; });
    out[column] = total;
  }
}

/// Returns true in the last block of this tile to call it, which then sees all the others' writes.
__device__ inline bool arrives_last(unsigned* arrivals) {
  __shared__ bool last;
  __syncthreads();
  if (thread_in_block() == 0) {
    __threadfence();  // After the barrier, it publishes the whole block's writes.
    last = atomicAdd(arrivals + blockIdx.x, 1U) == gridDim.y - 1;
    if (last) arrivals[blockIdx.x] = 0;
    __threadfence();
  }
  __syncthreads();
  return last;
}

/// Adds up `sums` over all rows, and calls finish(channel, totals[terms]) once for each channel.
/// Every thread of the grid must call it, those past the last channel with zeros.
template <int terms, int lanes, class Finish>
__device__ inline void reduce_columns(Lanes<float, lanes> (&sums)[terms], int channels,
                                      const Queue& queue, Finish finish) {
  static_assert(terms * kTilePacks * lanes <= kPartialsPerBlock);
  constexpr int kWidth = lanes < 4 ? lanes : 4;
  __shared__ double by_slice[kBlockThreads * kWidth];
  const int thread = thread_in_block();
  const int runs = static_cast<int>(gridDim.y);
  const int tile_channels = static_cast<int>(blockDim.x) * lanes;
  const int columns = terms * tile_channels;
  const int groups = columns / kWidth;
  const int slices = runs < kBlockThreads / groups ? runs : kBlockThreads / groups;

  if (runs == 1) {
    __shared__ float whole[terms * kTilePacks * lanes];
    sum_over_block(sums, whole);
    // Each thread reads back the columns that it wrote.
    for (int column = thread; column < columns; column += kBlockThreads) {
      by_slice[column] = whole[column];
    }
  } else {
    float* partials = queue.partials + std::int64_t{blockIdx.x} * runs * columns;
    sum_over_block(sums, partials + std::int64_t{blockIdx.y} * columns);
    if (!arrives_last(queue.arrivals)) return;
    // Threads form [slices, groups]: slice s sums the blocks' partials s, s + slices, and so on.
    if (thread < slices * groups) {
      const int column = thread % groups * kWidth;
      Lanes<double, kWidth> total{};
      constexpr int kInFlight = 8;
      for (int first = thread / groups; first < runs; first += kInFlight * slices) {
        Lanes<float, kWidth> loaded[kInFlight]{};
        for_lanes<kInFlight>([&](int i) {
          const std::int64_t run = first + i * slices;
          if (run < runs) loaded[i] = Lanes<float, kWidth>::load(partials + run * columns + column);
        });
        for_lanes<kInFlight * kWidth>(
            [&](int i) { total[i % kWidth] += loaded[i / kWidth][i % kWidth]; });
      }
      for_lanes<kWidth>(
          [&](int i) { by_slice[thread / groups * columns + column + i] = total[i]; });
    }
  }
  __syncthreads();

  const int channel = static_cast<int>(blockIdx.x) * tile_channels + thread;
  if (thread >= tile_channels || channel >= channels) return;
  double totals[terms]{};
  for (int slice = 0; slice < slices; ++slice) {
    for_lanes<terms>([&](int term) {
      totals[term] += by_slice[slice * columns + term * tile_channels + thread];
    });
  }
  finish(channel, totals);
}

}  // namespace fedbench::cuda
