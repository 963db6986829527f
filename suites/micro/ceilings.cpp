#include "suites/micro/ceilings.hpp"

#include <algorithm>
#include <limits>

#include "kernels/cpu/peak.hpp"
#include "kernels/verify/large_convolutions.hpp"
#include "mpi/message.hpp"

namespace fedbench::micro {
namespace {

/// The least time of one repeat, in several tries.
double best_seconds(const World& world, const std::function<Workload()>& make, int tries) {
  Workload workload;
  world.together([&] { workload = make(); });
  double best = std::numeric_limits<double>::infinity();
  for (int turn = 0; turn < tries; ++turn) best = std::min(best, slowest(world, workload.run()));
  return best / workload.repeats;
}

/// x += y - z, in place as most of our streaming ops are: a CPU runs that faster than a copy.
Workload update_in_place(std::size_t bytes, Stream& stream) {
  const Buffer spans = stream.device().allocate(3 * bytes);
  const auto count = static_cast<std::int64_t>(bytes / sizeof(float));
  float* x = spans.as<float>();
  stream.fill(x, 0x3F, spans.bytes());
  const op::AddScaled op{count, 1, x, 1, x + count, x + 2 * count, x};
  const auto queue = [&stream, op, spans] { stream.run(op); };
  return {.run = [&stream, queue] { return seconds_of(stream, queue); }};
}

double best_bandwidth(const World& world, Device& device) {
  constexpr int kTries = 5;
  const auto stream = device.open_stream();
  const std::size_t bytes = round_up<std::size_t>(4 * cache_bytes(device), 1 << 20);
  const double copied = best_seconds(world, [&] { return copy(bytes, *stream); }, kTries);
  const double updated =
      best_seconds(world, [&] { return update_in_place(bytes, *stream); }, kTries);
  return static_cast<double>(bytes) * std::max(2 / copied, 4 / updated);
}

double cpu_peak(const World& world, Device& device) {
  constexpr int kTries = 30;
  const auto stream = device.open_stream();
  const auto burst = [&] { return seconds_of(*stream, cpu::multiply_add_burst); };
  return cpu::multiply_add_burst() /
         best_seconds(world, [&] { return Workload{.run = burst}; }, kTries);
}

/// Peak FLOP/s, from cuBLAS's products in growing sizes until one is long enough to fill the GPU.
double gpu_peak(const World& world, Device& device, Precision precision) {
  constexpr double kLongEnough = 1e-3;
  constexpr int kLargest = 4096;
  const auto stream = device.open_stream({.precision = precision});
  double best = 0;
  double seconds = 0;
  for (int side = 64; side <= kLargest && seconds < kLongEnough; side *= 4) {
    const ConvolutionShape shape{{side / 2, 2, 2, side}, side};
    const OpCase product = large_convolution(ConvolutionPass::forward, shape);
    seconds = best_seconds(world, [&] { return single_op(product, *stream); }, 3);
    best = std::max(best, cost_of(op::Convolution{shape}).flops / seconds);
  }
  return best;
}

}  // namespace

double Ceilings::least_seconds(std::span<const Piece> pieces, Precision precision) const {
  double seconds = 0;
  for (const auto& [cost, is_convolution] : pieces) {
    const double peak = flops_per_second.at(is_convolution ? precision : Precision::fp32);
    seconds += std::max(cost.flops / peak, cost.bytes / bytes_per_second);
  }
  return seconds;
}

Ceilings measure_ceilings(const World& world, Device& device,
                          std::span<const Precision> precisions) {
  const bool on_gpu = device.info().kind == DeviceKind::cuda;
  Ceilings ceilings{best_bandwidth(world, device)};
  ceilings.flops_per_second[Precision::fp32] =
      on_gpu ? gpu_peak(world, device, Precision::fp32) : cpu_peak(world, device);
  for (const Precision precision : precisions) {
    if (ceilings.flops_per_second.contains(precision)) continue;
    ceilings.flops_per_second[precision] = gpu_peak(world, device, precision);
  }
  return ceilings;
}

double slowest(const World& world, double seconds) {
  return std::ranges::max(gather(world, seconds));
}

}  // namespace fedbench::micro
