// What a client does to its update before it sends it: compression, and masks.
#include "kernels/cuda/reduce.cuh"
#include "kernels/server_formulas.hpp"

namespace fedbench::cuda {
namespace {

constexpr int kDigits = 256;
static_assert(kDigits == kBlockThreads);

/// A row's radix select, in the queue's scratch memory. It starts as zeros.
struct Selection {
  std::uint64_t cut;  ///< The digits of the least kept rank that are known so far.
  unsigned above;     ///< The values that are known to lie above it.
  unsigned counts[kDigits];
};
static_assert(sizeof(Selection) <= kPartialsPerBlock * sizeof(float));

/// Calls visit(rank, weight, base, residual) for this thread's values. Ranks differ, and the
/// greatest are kept. blockIdx.x counts rows from `first_row`, and the blocks along y share a row.
template <class Visit>
__device__ void for_ranks(const op::KeepLargest& op, int first_row, Visit visit) {
  const int row = first_row + static_cast<int>(blockIdx.x);
  float* weights = op.updates.own(row);
  const float* base = op.updates.base(row);
  float* residual = op.residual(row);
  for (std::int64_t i = blockIdx.y * kBlockThreads + threadIdx.x; i < op.updates.count;
       i += gridDim.y * kBlockThreads) {
    const std::uint64_t size = magnitude_bits(weights[i] - base[i] + residual[i]);
    visit(size << 32 | static_cast<std::uint32_t>(op.updates.count - 1 - i), weights[i], base[i],
          residual[i]);
  }
}

/// Finds the cut's digit at bit `shift`.
__global__ void __launch_bounds__(kBlockThreads)
    select_digit(op::KeepLargest op, int first_row, int shift, Queue queue) {
  __shared__ unsigned counts[kDigits];
  Selection& selection = reinterpret_cast<Selection*>(queue.partials)[blockIdx.x];
  const std::uint64_t cut = selection.cut;
  counts[threadIdx.x] = 0;
  __syncthreads();
  for_ranks(op, first_row, [&](std::uint64_t rank, float, float, float) {
    if ((rank ^ cut) >> shift < kDigits) atomicAdd(counts + (rank >> shift) % kDigits, 1U);
  });
  __syncthreads();
  atomicAdd(selection.counts + threadIdx.x, counts[threadIdx.x]);
  if (!arrives_last(queue.arrivals)) return;
  counts[threadIdx.x] = atomicAdd(selection.counts + threadIdx.x, 0U);
  selection.counts[threadIdx.x] = 0;
  __syncthreads();
  if (threadIdx.x > 0) return;
  std::uint64_t digit = kDigits - 1;
  for (; selection.above + counts[digit] < op.kept; --digit) selection.above += counts[digit];
  selection.cut = cut | digit << shift;
}

__global__ void __launch_bounds__(kBlockThreads)
    keep_from_cut(op::KeepLargest op, int first_row, Queue queue) {
  const std::uint64_t cut = reinterpret_cast<Selection*>(queue.partials)[blockIdx.x].cut;
  for_ranks(op, first_row, [&](std::uint64_t rank, float& weight, float base, float& residual) {
    keep_or_defer(rank >= cut, weight, base, residual);
  });
}

/// A block takes one bucket, and a thread the four values of one draw.
__global__ void __launch_bounds__(op::Quantise::kBucket / 4)
    quantise(op::Quantise op, int buckets) {
  __shared__ unsigned largest;
  const auto row = static_cast<int>(blockIdx.x / buckets);
  const std::int64_t first =
      std::int64_t{blockIdx.x % buckets} * op::Quantise::kBucket + 4 * threadIdx.x;
  const bool inside = first < op.updates.count;
  if (threadIdx.x == 0) largest = 0;
  __syncthreads();
  using Four = Lanes<float, 4>;
  Four weights = inside ? Four::load(op.updates.own(row) + first) : Four{};
  const Four base = inside ? Four::load(op.updates.base(row) + first) : Four{};
  unsigned own = 0;
  for_lanes<4>([&](int i) { own = std::max(own, magnitude_bits(weights[i] - base[i])); });
  atomicMax(&largest, own);
  __syncthreads();
  if (!inside) return;
  const RandomWords words = op.keys[row].words(first / 4);
  for_lanes<4>(
      [&](int i) { weights[i] = quantised(weights[i], base[i], largest, op.levels, words[i]); });
  weights.store(op.updates.own(row) + first);
}

__device__ void mix(std::uint32_t& sum, std::uint32_t addend, std::uint32_t& rotated, int bits) {
  rotated ^= sum += addend;
  rotated = rotated << bits | rotated >> (32 - bits);
}

/// A thread takes one of ChaCha20's blocks, which masks eight values.
__global__ void __launch_bounds__(kBlockThreads) add_mask(op::AddMask op) {
  const std::int64_t block = thread_index();
  if (8 * block >= op.count) return;
  std::uint32_t start[16]{0x61707865, 0x3320646E, 0x79622D32, 0x6B206574};
  for_lanes<8>([&](int i) { start[4 + i] = op.key[i]; });
  start[12] = static_cast<std::uint32_t>(block);
  std::uint32_t x[16];
  for_lanes<16>([&](int i) { x[i] = start[i]; });
  for (int pair = 0; pair < 10; ++pair) {
    for_lanes<8>([&](int quarter) {  // Four columns, and then four diagonals.
      const auto word = [&](int row) -> std::uint32_t& {
        return x[4 * row + (quarter + quarter / 4 * row) % 4];
      };
      mix(word(0), word(1), word(3), 16);
      mix(word(2), word(3), word(1), 12);
      mix(word(0), word(1), word(3), 8);
      mix(word(2), word(3), word(1), 7);
    });
  }
  using Pair = Lanes<std::uint64_t, 2>;
  auto* sum = reinterpret_cast<std::uint64_t*>(op.sum) + 8 * block;
  for_lanes<4>([&](int i) {
    Pair values = Pair::load(sum + 2 * i);
    for_lanes<2>([&](int j) {
      const int low = 4 * i + 2 * j;
      const std::uint64_t mask = (x[low] + start[low]) | std::uint64_t{x[low + 1] + start[low + 1]}
                                                             << 32;
      values[j] += op.subtract ? 0 - mask : mask;
    });
    values.store(sum + 2 * i);
  });
}

}  // namespace

void run(const Queue& queue, const op::KeepLargest& op) {
  const std::int64_t count = op.updates.count;
  const auto runs = static_cast<unsigned>(std::min<std::int64_t>(
      divide_up<std::int64_t>(count, 16 * kBlockThreads), 4 * kReductionBlocks));
  for (int first = 0; first < op.updates.rows; first += kReductionBlocks) {
    const dim3 grid(std::min(kReductionBlocks, op.updates.rows - first), runs);
    check(cudaMemsetAsync(queue.partials, 0, grid.x * sizeof(Selection), queue.stream),
          "cudaMemsetAsync");
    for (int shift = 56; shift >= 0; shift -= 8) {
      if (shift < 32 && (count - 1) >> shift == 0) continue;  // No index has such a digit.
      launch(select_digit, grid, dim3(kBlockThreads), queue.stream, op, first, shift, queue);
    }
    launch(keep_from_cut, grid, dim3(kBlockThreads), queue.stream, op, first, queue);
  }
}

void run(const Queue& queue, const op::Quantise& op) {
  const auto buckets =
      static_cast<int>(divide_up<std::int64_t>(op.updates.count, op::Quantise::kBucket));
  launch(quantise, dim3(op.updates.rows * buckets), dim3(op::Quantise::kBucket / 4), queue.stream,
         op, buckets);
}

void run(const Queue& queue, const op::AddMask& op) {
  launch_flat(add_mask, op.count / 8, queue.stream, op);
}

}  // namespace fedbench::cuda
