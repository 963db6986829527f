#include "models/network_state.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "core/error.hpp"
#include "models/compile/folding.hpp"
#include "models/layer_names.hpp"

namespace fedbench {
namespace {

/// On a GPU, a weight gradient runs beside this many later steps. More holds more memory.
constexpr int kGpuOverlap = 16;
/// Work that may pause waits for the device after this many steps. A GPU's queue would otherwise
/// hold the whole epoch by the time that a pause is asked for.
constexpr int kStepsInFlight = 32;

constexpr std::size_t kBufferAlignment = 256;

std::size_t plan(const Graph& graph, const TrainingOptions& options, const StepKind& kind,
                 Arena& arena) {
  lower(graph, options, kind, {}, arena);
  return arena.plan();
}

TrainingOptions checked(const TrainingOptions& options, const Graph& graph) {
  if (options.batch < 1) throw InputError("the batch size must be at least 1");
  if (options.first_trained_stage < 0 || options.first_trained_stage >= graph.stages) {
    throw InputError("the model has {} stages to train", graph.stages);
  }
  return options;
}

std::size_t moment_bytes(const Graph& graph, const TrainingOptions& options) {
  return (options.optimiser == OptimiserKind::adam ? 2 : 1) * float_bytes(graph.trainable_end);
}

std::size_t network_bytes(const Graph& graph, const TrainingOptions& options, Precision precision,
                          bool recompute) {
  // The weights, their kept copy, the gradients, two moments, and the folded and rounded filters.
  std::size_t bytes = float_bytes(5 * graph.size - first_kept_gradient(graph, options, recompute) +
                                  folded_size(graph)) +
                      graph.filters_end * sizeof(Bfloat16);
  for (const bool training : {false, true}) {
    Arena arena;
    const StepKind kind{training, options.batch, activation_element(precision), kGpuOverlap,
                        recompute};
    bytes += (training ? 1 : 2) * plan(graph, options, kind, arena);  // Folded, and not.
  }
  return bytes;
}

}  // namespace

bool Network::recomputes(const Graph& graph, const TrainingOptions& options,
                         const StreamOptions& stream) {
  return stream.recompute &&
         (stream.ample_bytes == 0 ||
          network_bytes(graph, options, stream.precision, false) > stream.ample_bytes);
}

bool Network::fuses(const Stream& stream) {
  const auto has_variant = [&](const char* op) { return stream.options().kernels.contains(op); };
  return stream.device().info().kind == DeviceKind::cuda &&
         std::ranges::none_of(
             std::array{"convolution", "combine", "depthwise", "moments", "normalise"},
             has_variant);
}

std::size_t Network::device_bytes(const Graph& graph, const TrainingOptions& options,
                                  const StreamOptions& stream) {
  return network_bytes(graph, options, stream.precision, recomputes(graph, options, stream));
}

std::size_t Network::client_bytes(const Graph& graph, const TrainingOptions& options) {
  Arena arena;
  std::size_t bytes =
      plan(graph, options, {true, options.batch, Element::float32, 0, false}, arena);
  for (const std::size_t array : {float_bytes(graph.size), sizeof(double),
                                  float_bytes(graph.trainable_end), moment_bytes(graph, options)})
    bytes += round_up(array, kBufferAlignment);
  return bytes;
}

Network::State::State(Stream& queue, Graph model, TrainingOptions training, int clients)
    : stream(queue),
      graph(std::move(model)),
      options(checked(training, graph)),
      element(activation_element(queue.options().precision)),
      recompute(clients == 1 && recomputes(graph, options, queue.options())),
      first_kept(first_kept_gradient(graph, options, recompute)),
      controls(clients),
      optimiser_started(clients),
      full_rate_(options.learning_rate),
      device_controls_(queue.device().allocate(clients * sizeof(Control))),
      given_(clients),
      layers_(layer_names(graph)) {
  if (is_cohort()) {
    stride_ = client_bytes(graph, options);
    slab_ = stream.device().allocate(clients * stride_);
    stream.fill(slab_.as(), 0, slab_.bytes());
  }
  weights = allocate_own(float_bytes(graph.size));
  squared_norm_ = allocate_own(sizeof(double));
  if (element == Element::bfloat16) rounded_ = allocate_own(graph.filters_end * sizeof(Bfloat16));
}

Buffer Network::State::allocate_own(std::size_t bytes) {
  if (!is_cohort()) return stream.device().allocate(bytes);
  std::byte* start = slab_.as() + std::exchange(used_, used_ + round_up(bytes, kBufferAlignment));
  if (used_ > stride_) throw std::logic_error("a client outgrew its part of the cohort's memory");
  return {{start, [](void* /*the slab outlives it*/) {}}, bytes};
}

void Network::State::reserve(Buffer& buffer, std::size_t bytes) const {
  if (buffer.bytes() < bytes)
    buffer = stream.device().allocate(std::max(bytes, 2 * buffer.bytes()));
}

void Network::State::weights_changed() {
  is_ready_to_predict = false;
  if (rounded_.bytes() == 0) return;
  stream.run(op::RoundToBfloat16{graph.filters_end, weights.as<float>(), rounded_.as<Bfloat16>()});
}

void Network::State::start_afresh(int client) {
  weights_changed();
  optimiser_started[client] = false;
  controls[client].clock = {};
  correct({}, client);
}

void Network::State::correct(const StepCorrection& given, int client) {
  given_[client] = given;
  controls[client].correction = options.regulariser.added_to(given, options.learning_rate);
}

bool Network::State::is_corrected() const {
  return !std::ranges::all_of(controls, &StepCorrection::changes_nothing, &Control::correction);
}

void Network::State::scale_rate(double factor) {
  const auto rate = static_cast<float>(full_rate_ * factor);
  if (std::exchange(options.learning_rate, rate) == rate) return;
  stream.synchronise();
  training_.programs.clear();
  cohort_programs_.clear();
  private_programs_.clear();
  for (int client = 0; client < std::ssize(controls); ++client) correct(given_[client], client);
}

void Network::State::ready_optimisers(int first, int end) {
  const auto begin = optimiser_started.begin();
  if (moments.bytes() == 0) {
    gradients = allocate_own(float_bytes(graph.trainable_end - first_kept));
    moments = allocate_own(moment_bytes(graph, options));
    stream.fill(gradients.as(), 0, gradients.bytes());  // Nothing writes the gaps between tensors.
    stream.fill(moments.as(), 0, moments.bytes());
  } else if (options.optimiser == OptimiserKind::sgd && options.momentum == 0) {
    // Nothing writes its moments.
  } else if (end - first > 1 && std::count(begin + first, begin + end, true) == 0) {
    if (zeros_.bytes() == 0) {
      reserve(zeros_, moments.bytes());
      stream.fill(zeros_.as(), 0, zeros_.bytes());
    }
    const auto count = static_cast<std::int64_t>(moments.bytes() / sizeof(float));
    stream.run(op::CopyRows{.count = count,
                            .rows = end - first,
                            .source = zeros_.as<float>(),
                            .target = own(moments, first),
                            .source_gap = -count,
                            .target_gap = gap(count)});
  } else {
    for (int client = first; client < end; ++client) {
      if (!optimiser_started[client]) stream.fill(own(moments, client), 0, moments.bytes());
    }
  }
  std::fill(begin + first, begin + end, true);
}

/// The loss divides by the sum of a batch's weights, so their scale does not matter.
std::vector<float> Network::State::balanced_weights(const ClientEpoch& epoch) const {
  const DeviceImages& images = *epoch.images;
  std::vector<int> counts = images.class_counts;
  counts.resize(graph.classes());
  if (images.class_counts.empty()) {
    const auto labels = to_host(stream, images.labels.as<std::int32_t>(), images.count);
    for (const std::int32_t image : epoch.order) ++counts[labels[image]];
  }
  std::vector<float> by_class(counts.size());
  std::ranges::transform(counts, by_class.begin(),
                         [](int count) { return 1 / static_cast<float>(std::max(count, 1)); });
  return by_class;
}

void Network::State::start_feeds(std::span<const ClientEpoch> epochs, bool balance_classes) {
  std::size_t samples = 0;
  for (const ClientEpoch& epoch : epochs) samples += epoch.order.size();
  reserve(orders_, samples * sizeof(std::int32_t));
  if (balance_classes) reserve(class_weights_, controls.size() * float_bytes(graph.classes()));
  std::vector<std::int32_t> orders;
  std::vector<float> class_weights;
  for (Control& control : controls) control.feed = {};
  for (std::size_t client = 0; client < epochs.size(); ++client) {
    const auto& [images, order, key, place] = epochs[client];
    if (images == nullptr) continue;
    controls[client].feed = {
        images->pixels.as<std::uint8_t>(),
        images->labels.as<std::int32_t>(),
        orders_.as<std::int32_t>() + orders.size(),
        probabilities.as<float>(),
        images->channels,
        place->images,
        key,
        place->loss_sum,
        balance_classes ? class_weights_.as<float>() + class_weights.size() : nullptr,
        images->pixels.as<float>(),
        static_cast<std::int32_t>(order.size())};
    orders.insert(orders.end(), order.begin(), order.end());
    if (balance_classes)
      std::ranges::copy(balanced_weights(epochs[client]), std::back_inserter(class_weights));
  }
  stream.upload(orders_.as(), orders.data(), std::span(orders).size_bytes());
  if (balance_classes)
    stream.upload(class_weights_.as(), class_weights.data(), std::span(class_weights).size_bytes());
  stream.upload(device_controls_.as(), controls.data(), device_controls_.bytes());
}

void Network::State::download_controls() {
  stream.download(controls.data(), device_controls_.as(), device_controls_.bytes());
}

Persistent Network::State::persistent() const {
  auto* control = device_controls_.as<Control>();
  return {weights.as<float>(),
          rounded_.as<Bfloat16>(),
          gradients.as<float>(),
          moments.as<float>(),
          displaced(moments.as<float>(), graph.trainable_end),
          &control->feed,
          &control->clock,
          is_corrected() ? &control->correction : nullptr,
          layers_.data(),
          squared_norm_.as<double>(),
          folded_.as<float>()};
}

StepKind Network::State::kind_of(bool training) const {
  const bool overlaps = !is_cohort() && stream.device().info().kind == DeviceKind::cuda;
  return {training,  options.batch,
          element,   overlaps ? kGpuOverlap : 0,
          recompute, training ? !is_cohort() && fuses(stream) : folds_};
}

Network::State::Mode& Network::State::mode_of(bool training) {
  if (training) return training_;
  return folds_ ? folded_prediction_ : prediction_;
}

std::vector<Step> Network::State::steps(bool training, int batch) {
  Mode& mode = mode_of(training);
  StepKind kind = kind_of(training);
  if (mode.memory.bytes() == 0) {
    mode.arena = {};
    const std::size_t bytes = plan(graph, options, kind, mode.arena);
    mode.memory = training ? allocate_own(bytes) : stream.device().allocate(bytes);
  }
  kind.batch = batch;
  mode.arena.rewind(mode.memory.as());
  return lower(graph, options, kind, persistent(), mode.arena);
}

/// cuDNN's fused ReLU may turn a NaN into 0, so a diverged model would look sound. Each set of
/// weights therefore first predicts one image of noise, unfused. If a probability is NaN, or so
/// small that other images might overflow, the weights stay unfused. The image is fixed, so that no
/// bit depends on what is predicted first.
void Network::State::ready_prediction() {
  if (std::exchange(is_ready_to_predict, true) || is_cohort() || !fuses(stream) ||
      graph.nodes.front().flat)
    return;
  if (probe_.count == 0) {
    std::vector<std::uint8_t> pixels(std::size_t{3} * graph.input_size() * graph.input_size());
    for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = 96 + RandomKey{}.below(64, i);
    probe_ = upload_images(stream, pixels, std::array{0}, graph.input_size(), 3);
  }
  folds_ = false;
  reserve(probabilities, float_bytes(graph.classes()));
  EpochPlace place;
  const std::int32_t first = 0;
  const ClientEpoch epoch{&probe_, {&first, 1}, {}, &place};
  start_feeds({&epoch, 1}, false);
  run(false, {&epoch, 1}, {});
  folds_ = std::ranges::all_of(to_host(stream, probabilities.as<float>(), graph.classes()),
                               [](float value) { return value > 0; });
  if (!folds_) return;
  const StepKind kind = kind_of(false);
  if (!fold_) {
    reserve(folded_, float_bytes(folded_size(graph)));
    stream.fill(folded_.as(), 0, folded_.bytes());
    const Persistent memory = persistent();
    Arena unused;
    Lowering program(graph, options, kind, memory, unused);
    fold_ = stream.compile(Folding(program).fold_steps());
  }
  fold_->launch();
}

void Network::State::launch(bool training, std::span<const int> rows) {
  const bool corrected = training && is_corrected();
  if (training && is_cohort()) {
    CohortProgram& program = cohort_programs_[corrected];
    const ClientAxis axis{static_cast<int>(controls.size()), feed(), options.batch,
                          static_cast<std::int64_t>(stride_), sizeof(Control)};
    if (!program) program = stream.compile_cohort(steps(true, options.batch), axis);
    return program(rows);
  }
  std::unique_ptr<Program>& program = mode_of(training).programs[{rows[0], corrected}];
  if (!program)
    program = stream.compile(training && options.sample_clip > 0 ? sample_steps()
                                                                 : steps(training, rows[0]));
  program->launch();
}

bool Network::State::run(bool training, std::span<const ClientEpoch> epochs, const Pause& pause) {
  if (training) is_ready_to_predict = false;
  std::vector<int> rows(controls.size());
  const int batch = training && options.sample_clip > 0 ? 1 : options.batch;
  for (int step = 1;; ++step) {
    for (std::size_t client = 0; client < epochs.size(); ++client) {
      const ClientEpoch& epoch = epochs[client];
      if (epoch.images == nullptr) continue;
      rows[client] = std::min(batch, static_cast<int>(epoch.order.size()) - epoch.place->images);
      epoch.place->images += rows[client];
    }
    if (std::ranges::max(rows) == 0) return true;
    launch(training, rows);
    if (pause.possible() && step % kStepsInFlight == 0) stream.synchronise();
    if (pause.wanted()) return false;
  }
}

}  // namespace fedbench
