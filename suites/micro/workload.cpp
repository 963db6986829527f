#include "suites/micro/workload.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "core/error.hpp"
#include "kernels/reference/reference_device.hpp"
#include "kernels/verify/verify.hpp"
#include "models/network.hpp"
#include "models/weights.hpp"
#include "suites/micro/selection.hpp"

namespace fedbench::micro {
namespace {

constexpr int kDistinctBatches = 4;
constexpr double kMaxCopies = 1024;
constexpr int kGpuRepeats = 20;

bool on_gpu(const Stream& stream) { return stream.device().info().kind == DeviceKind::cuda; }
int repeats_on(const Stream& stream) { return on_gpu(stream) ? kGpuRepeats : 1; }

std::vector<std::uint8_t> random_bytes(std::size_t count) {
  const RandomKey key = RandomKey{}.with("bytes");
  std::vector<std::uint8_t> bytes(count);
  for (std::size_t index = 0; index < count; ++index) {
    bytes[index] = static_cast<std::uint8_t>(key.words(index)[0]);
  }
  return bytes;
}

/// 0, 1, ..., period - 1, 0, 1, ...
std::vector<std::int32_t> cycle(int count, int period) {
  std::vector<std::int32_t> values(count);
  for (int index = 0; index < count; ++index) values[index] = index % period;
  return values;
}

std::shared_ptr<Network> new_network(Stream& stream, const ModelStep& step) {
  auto network = std::make_shared<Network>(stream, build_model(step.model), step.options);
  network->set_weights(initial_weights(network->graph(), {}));
  return network;
}

DeviceImages random_images(Stream& stream, int count, int size, int channels) {
  return upload_images(stream, random_bytes(std::size_t{1} * channels * count * size * size),
                       cycle(count, 2), size, channels);
}

/// The gradients, or the probabilities, of a model that is small enough for the reference.
std::vector<float> thin_outcome(ModelStep step, Device& device, const KernelChoice& kernels) {
  constexpr int kImages = 4;
  const auto stream = device.open_stream({.kernels = kernels});
  if (!find_architecture(step.model.architecture).timm_name.empty()) {
    step.model.input_size = 64;
    step.model.width = 1e-3;
  }
  step.options.batch = kImages;
  step.options.keep_gradients = true;
  const auto network = new_network(*stream, step);
  const DeviceImages images =
      random_images(*stream, kImages, network->graph().input_size(), step.model.variant.channels);
  if (!step.training) return network->predict(images, cycle(kImages, kImages));
  network->train(images, cycle(kImages, kImages), {});
  return network->gradients();
}

/// Checks in fp32, since a thin network magnifies tf32's and bf16's rounding past any tolerance.
/// A model file cannot be made thin, so its kernels are checked on small cases instead.
double check_thin_model(const ModelStep& step, Stream& stream) {
  if (!step.model.layers.empty()) {
    quick_check(stream.device(), stream.options());
    return 0;
  }
  // A sum that falls on the other side of ReLU's kink moves some gradients.
  const double tolerance = step.training ? 0.05 : 1e-3;
  const std::vector<float> wanted = thin_outcome(step, *open_reference_device(), {});
  const std::vector<float> got = thin_outcome(step, stream.device(), stream.options().kernels);
  double apart = 0;
  double whole = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    apart = std::hypot(apart, got[i] - wanted[i]);
    whole = std::hypot(whole, wanted[i]);
  }
  if (apart <= tolerance * whole) return apart / whole;
  throw CheckFailed("the {} of a thin {} are out by {:.3g} of their length",
                    step.training ? "gradients" : "probabilities", step.model.architecture,
                    apart / whole);
}

std::vector<Piece> pieces_of(const ModelStep& step, const Graph& graph, const Stream& stream) {
  const StreamOptions& options = stream.options();
  const StepKind kind{.training = step.training,
                      .batch = step.options.batch,
                      .element = activation_element(options.precision),
                      .recompute = Network::recomputes(graph, step.options, options),
                      .fused = Network::fuses(stream)};
  std::vector<Piece> pieces;
  for (const Step& each : steps_without_memory(graph, kind)) {
    pieces.push_back(piece_of(each.op));
  }
  return pieces;
}

}  // namespace

Piece piece_of(const Op& op) { return {cost_of(op), name_of(op).starts_with("convolution")}; }

double seconds_of(Stream& stream, const std::function<void()>& queue) {
  return stream.time_each(1, [&queue](std::size_t /*index*/) { queue(); }).front();
}

std::size_t cache_bytes(const Device& device) {
  constexpr std::size_t kGuess = 64 << 20;
  std::size_t bytes = device.info().cache_bytes;
  if (device.info().kind == DeviceKind::cpu) {
    for (const auto& cache : benchmark::CPUInfo::Get().caches)
      bytes = std::max<std::size_t>(bytes, cache.size);
  }
  return bytes == 0 ? kGuess : bytes;
}

ModelStep lenet_step() {
  return {.model = {.architecture = "lenet",
                    .classes = 10,
                    .input_size = 28,
                    .variant = {.channels = 1}},
          .options = {.batch = 64,
                      .optimiser = OptimiserKind::sgd,
                      .learning_rate = 0.01F,
                      .momentum = 0.9F,
                      .keep_gradients = false,
                      .regulariser = {.weight_decay = 1e-5F}},
          .least_steps = 94};  // A client has 6,000 images.
}

Workload model_step(const ModelStep& step, Stream& stream) {
  Workload workload{.repeats = std::max(repeats_on(stream), step.least_steps),
                    .error = check_thin_model(step, stream)};
  const auto network = new_network(stream, step);
  const DeviceImages images =
      random_images(stream, kDistinctBatches * step.options.batch, network->graph().input_size(),
                    step.model.variant.channels);
  const auto take = [step, network, images](int steps) {
    const std::vector<std::int32_t> order = cycle(steps * step.options.batch, images.count);
    if (step.training) {
      const double loss = network->train(images, order, {});
      if (!std::isfinite(loss)) throw CheckFailed("the training loss is {}", loss);
    } else if (!std::ranges::all_of(network->predict(images, order),
                                    [](float p) { return p >= 0 && p <= 1; })) {
      throw CheckFailed("a prediction is no probability");
    }
  };
  workload.run = [&stream, take, steps = workload.repeats] {
    return seconds_of(stream, [&] { take(steps); });
  };
  workload.once = [take] { take(1); };
  workload.pieces = pieces_of(step, network->graph(), stream);
  return workload;
}

Workload single_op(const OpCase& op_case, Stream& stream) {
  const Verdict verdict = check_case(op_case, stream);
  if (!verdict.passed()) throw CheckFailed("{}: {}", op_case.name, verdict.failure);
  const auto copies = std::make_shared<std::vector<PreparedCase>>(1, prepare(op_case, stream));
  const Piece piece = piece_of(copies->front().op);
  const double wanted = 2 * static_cast<double>(cache_bytes(stream.device())) / piece.cost.bytes;
  const auto count = static_cast<int>(std::min(std::ceil(wanted), kMaxCopies));
  while (std::ssize(*copies) < count) copies->push_back(prepare(op_case, stream));

  std::vector<Step> steps(round_up(repeats_on(stream), count));
  for (std::size_t index = 0; index < steps.size(); ++index)
    steps[index].op = (*copies)[index % count].op;
  const std::shared_ptr<Program> program = stream.compile(steps);
  // A GPU's second launch builds the CUDA graph, so launch once now and the warm-up builds it.
  if (on_gpu(stream)) program->launch();
  return {
      .run = [&stream, copies, program] { return seconds_of(stream, [&] { program->launch(); }); },
      .once = [&stream, copies] { stream.run(copies->front().op); },
      .repeats = static_cast<int>(steps.size()),
      .pieces = {piece},
      .error = verdict.error,
      .working_set_bytes = count * piece.cost.bytes};
}

Workload copy(std::size_t bytes, Stream& stream) {
  const std::vector<std::uint8_t> pattern = random_bytes(1 << 20);
  bytes = round_up(bytes, pattern.size());
  const Buffer source = stream.device().allocate(bytes);
  const Buffer target = stream.device().allocate(bytes);
  for (std::size_t offset = 0; offset < bytes; offset += pattern.size()) {
    stream.upload(source.as() + offset, pattern.data(), pattern.size());
  }
  stream.fill(target.as(), 0, bytes);

  const auto once = [&stream, source, target] {
    stream.copy(target.as(), source.as(), source.bytes());
  };
  once();
  for (std::size_t offset = 0; offset < bytes; offset += pattern.size()) {
    if (to_host(stream, target.as<std::uint8_t>() + offset, pattern.size()) != pattern) {
      throw CheckFailed("a copy differs from its source");
    }
  }
  const int repeats = repeats_on(stream);
  const auto run = [&stream, once, repeats] {
    return seconds_of(stream, [&] {
      for (int repeat = 0; repeat < repeats; ++repeat) once();
    });
  };
  const Cost cost{.bytes = 2 * static_cast<double>(bytes)};
  return {run, once, repeats, {Piece{cost}}};
}

}  // namespace fedbench::micro
