#include "models/network.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <stdexcept>
#include <utility>

#include "core/error.hpp"
#include "models/compile/lowering.hpp"
#include "models/layer_names.hpp"

namespace fedbench {
namespace {

/// On a GPU, a weight gradient runs beside this many later steps. More holds more memory.
constexpr int kGpuOverlap = 16;
/// Work that may pause waits for the device after this many steps. A GPU's queue would otherwise
/// hold the whole epoch by the time that a pause is asked for.
constexpr int kStepsInFlight = 32;

std::size_t float_bytes(std::int64_t count) { return count * sizeof(float); }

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

std::size_t network_bytes(const Graph& graph, const TrainingOptions& options, Precision precision,
                          bool recompute) {
  // The weights, their kept copy, the gradients, two moments and the rounded filters.
  std::size_t bytes = float_bytes(5 * graph.size - first_kept_gradient(graph, options, recompute)) +
                      graph.filters_end * sizeof(Bfloat16);
  for (const bool training : {false, true}) {
    Arena arena;
    const StepKind kind{training,    options.batch, activation_element(precision),
                        kGpuOverlap, recompute,     true};
    bytes += plan(graph, options, kind, arena);
  }
  return bytes;
}

void check_images(const Graph& graph, const DeviceImages& images,
                  std::span<const std::int32_t> order) {
  if (images.size != graph.input_size()) {
    throw std::invalid_argument(fmt::format("images of {} px were given to a model of {} px",
                                            images.size, graph.input_size()));
  }
  if (std::ranges::any_of(order, [&](int index) { return index < 0 || index >= images.count; })) {
    throw std::out_of_range(fmt::format("an index lies outside the {} images", images.count));
  }
}

}  // namespace

DeviceImages upload_images(Stream& stream, std::span<const std::uint8_t> pixels,
                           std::span<const std::int32_t> labels, int size, int channels) {
  if ((channels != 1 && channels != 3) || pixels.size() != labels.size() * size * size * channels) {
    throw std::invalid_argument(
        fmt::format("{} bytes are not {} grey or RGB images of {} px with {} channels",
                    pixels.size(), labels.size(), size, channels));
  }
  if (std::ranges::any_of(labels, [](int label) { return label < 0; })) {
    throw std::invalid_argument("a label is negative");
  }
  DeviceImages images{to_device(stream, pixels),
                      to_device(stream, labels),
                      static_cast<int>(labels.size()),
                      size,
                      channels,
                      labels.empty() ? 0 : std::ranges::max(labels) + 1};
  stream.synchronise();  // Other streams may read the images next.
  return images;
}

DeviceImages upload_rows(Stream& stream, std::span<const float> rows,
                         std::span<const std::int32_t> labels) {
  return {
      to_device(stream, rows),     to_device(stream, labels), static_cast<int>(labels.size()), 1, 1,
      std::ranges::max(labels) + 1};
}

class Network::State {
  /// The temporaries of prediction or of training, planned for a full batch, and its programs.
  struct Mode {
    Arena arena;
    Buffer memory;
    /// Keyed by the batch size, and whether steps apply a StepCorrection.
    std::map<std::pair<int, bool>, std::unique_ptr<Program>> programs;
  };

 public:
  State(Stream& queue, Graph model, TrainingOptions training)
      : stream(queue),
        graph(std::move(model)),
        options(checked(training, graph)),
        element(activation_element(queue.options().precision)),
        recompute(recomputes(graph, options, queue.options())),
        first_kept(first_kept_gradient(graph, options, recompute)),
        weights(allocate(float_bytes(graph.size))),
        feed(allocate(sizeof(Feed))),
        correction(allocate(sizeof(StepCorrection))),
        clock(allocate(sizeof(OptimiserClock))),
        full_rate_(options.learning_rate),
        squared_norm_(allocate(sizeof(double))) {
    if (element == Element::bfloat16) rounded_ = allocate(graph.filters_end * sizeof(Bfloat16));
  }

  [[nodiscard]] Buffer allocate(std::size_t bytes) const { return stream.device().allocate(bytes); }

  /// Grows `buffer` to at least `bytes`. Nothing queued may still be using it.
  void reserve(Buffer& buffer, std::size_t bytes) const {
    if (buffer.bytes() < bytes) buffer = allocate(std::max(bytes, 2 * buffer.bytes()));
  }

  void weights_changed() {
    if (rounded_.bytes() == 0) return;
    stream.run(
        op::RoundToBfloat16{graph.filters_end, weights.as<float>(), rounded_.as<Bfloat16>()});
  }

  void start_afresh() {
    weights_changed();
    optimiser_started = false;
    correct({});
  }

  /// Adds the options' regulariser, at the current rate.
  void correct(const StepCorrection& given) {
    given_ = given;
    const StepCorrection all = options.regulariser.added_to(given, options.learning_rate);
    corrected = !all.changes_nothing();
    if (corrected) stream.upload(correction.as(), &all, sizeof all);
  }

  void scale_rate(double factor) {
    const auto rate = static_cast<float>(full_rate_ * factor);
    if (std::exchange(options.learning_rate, rate) == rate) return;
    stream.synchronise();
    training_.programs.clear();
    correct(given_);
  }

  /// Readies the gradients and moments, which a network that only predicts never allocates.
  void ready_optimiser() {
    const bool adam = options.optimiser == OptimiserKind::adam;
    const bool is_new = moments.bytes() == 0;
    if (is_new) {
      gradients = allocate(float_bytes(graph.trainable_end - first_kept));
      stream.fill(gradients.as(), 0,
                  gradients.bytes());  // Nothing writes the gaps between tensors.
      moments = allocate((adam ? 2 : 1) * float_bytes(graph.trainable_end));
    }
    if (std::exchange(optimiser_started, true)) return;
    const OptimiserClock start;
    stream.upload(clock.as(), &start, sizeof start);
    if (is_new || adam || options.momentum != 0) stream.fill(moments.as(), 0, moments.bytes());
  }

  /// The loss divides by the sum of a batch's weights, so their scale does not matter.
  const float* balanced_weights(const DeviceImages& images, std::span<const std::int32_t> order) {
    std::vector<int> counts = images.class_counts;
    counts.resize(graph.classes());
    if (images.class_counts.empty()) {
      const auto labels = to_host(stream, images.labels.as<std::int32_t>(), images.count);
      for (const std::int32_t image : order) ++counts[labels[image]];
    }
    std::vector<float> by_class(counts.size());
    std::ranges::transform(counts, by_class.begin(),
                           [](int count) { return 1 / static_cast<float>(std::max(count, 1)); });
    reserve(class_weights_, float_bytes(graph.classes()));
    stream.upload(class_weights_.as(), by_class.data(), float_bytes(graph.classes()));
    return class_weights_.as<float>();
  }

  void start_feed(const DeviceImages& images, std::span<const std::int32_t> order, RandomKey key,
                  EpochPlace place = {}, const float* class_weights = nullptr) {
    reserve(order_, order.size_bytes());
    stream.upload(order_.as(), order.data(), order.size_bytes());
    const Feed start{images.pixels.as<std::uint8_t>(),
                     images.labels.as<std::int32_t>(),
                     order_.as<std::int32_t>(),
                     probabilities.as<float>(),
                     images.channels,
                     place.images,
                     key,
                     place.loss_sum,
                     class_weights,
                     images.pixels.as<float>()};
    stream.upload(feed.as(), &start, sizeof start);
  }

  std::vector<Step> steps(bool training, int batch) {
    Mode& mode = training ? training_ : prediction_;
    const bool on_gpu = stream.device().info().kind == DeviceKind::cuda;
    StepKind kind{training,  options.batch,     element, on_gpu ? kGpuOverlap : 0,
                  recompute, fuses_bias(stream)};
    if (mode.memory.bytes() == 0) {
      mode.arena = {};
      mode.memory = allocate(plan(graph, options, kind, mode.arena));
    }
    kind.batch = batch;
    mode.arena.rewind(mode.memory.as());
    const Persistent memory{weights.as<float>(),
                            rounded_.as<Bfloat16>(),
                            gradients.as<float>(),
                            moments.as<float>(),
                            displaced(moments.as<float>(), graph.trainable_end),
                            feed.as<Feed>(),
                            clock.as<OptimiserClock>(),
                            corrected ? correction.as<StepCorrection>() : nullptr,
                            layers_.data(),
                            squared_norm_.as<double>()};
    return lower(graph, options, kind, memory, mode.arena);
  }

  /// Queues the steps for the feed's images [done, count), and advances `done`. Returns false if it
  /// paused, which it may do after the last step too.
  bool run(bool training, int& done, int count, const Pause& pause) {
    for (int step = 1; done < count; ++step) {
      const int batch = std::min(options.batch, count - done);
      std::unique_ptr<Program>& program =
          (training ? training_ : prediction_).programs[{batch, training && corrected}];
      if (!program) program = stream.compile(steps(training, batch));
      program->launch();
      done += batch;
      if (pause.possible() && step % kStepsInFlight == 0) stream.synchronise();
      if (pause.wanted()) return false;
    }
    return true;
  }

  Stream& stream;
  Graph graph;
  TrainingOptions options;
  Element element;
  bool recompute;
  std::int64_t first_kept;  ///< See first_kept_gradient.
  Buffer weights;
  Buffer feed;
  Buffer kept;
  Buffer gradients;
  Buffer probabilities;
  Buffer correction;
  Buffer clock;
  Buffer moments;
  bool optimiser_started = false;
  bool corrected = false;

 private:
  float full_rate_;
  Buffer squared_norm_;
  StepCorrection given_;
  std::vector<std::string> layers_ = layer_names(graph);
  Buffer rounded_;
  Buffer order_;
  Buffer class_weights_;
  Mode prediction_;
  Mode training_;
};

Network::Network(Stream& stream, Graph graph, TrainingOptions options)
    : state_(std::make_unique<State>(stream, std::move(graph), options)) {}

Network::~Network() = default;

const Graph& Network::graph() const { return state_->graph; }

const TrainingOptions& Network::options() const { return state_->options; }

void Network::set_weights(std::span<const float> weights) {
  if (std::ssize(weights) != graph().size) {
    throw std::invalid_argument(
        fmt::format("{} weights were given to a model of {}", weights.size(), graph().size));
  }
  state_->stream.upload(state_->weights.as(), weights.data(), weights.size_bytes());
  state_->start_afresh();
}

void Network::set_device_weights(const float* weights) {
  state_->stream.copy(state_->weights.as(), weights, state_->weights.bytes());
  state_->start_afresh();
}

void Network::correct_steps(const StepCorrection& correction) { state_->correct(correction); }

void Network::scale_rate(double factor) { state_->scale_rate(factor); }

void Network::save_optimiser(Buffer& saved) {
  state_->ready_optimiser();
  const std::size_t moments = state_->moments.bytes();
  state_->reserve(saved, moments + sizeof(OptimiserClock));
  state_->stream.copy(saved.as(), state_->moments.as(), moments);
  state_->stream.copy(saved.as() + moments, state_->clock.as(), sizeof(OptimiserClock));
}

void Network::restore_optimiser(const Buffer& saved) {
  state_->optimiser_started = true;
  state_->ready_optimiser();
  const std::size_t moments = state_->moments.bytes();
  state_->stream.copy(state_->moments.as(), saved.as(), moments);
  state_->stream.copy(state_->clock.as(), saved.as() + moments, sizeof(OptimiserClock));
}

OptimiserState Network::optimiser() {
  state_->ready_optimiser();
  const Buffer& moments = state_->moments;
  return {to_host(state_->stream, moments.as<float>(), moments.bytes() / sizeof(float)),
          to_host(state_->stream, state_->clock.as<OptimiserClock>(), 1).front()};
}

void Network::set_optimiser(std::span<const float> moments, OptimiserClock clock) {
  state_->optimiser_started = true;
  state_->ready_optimiser();
  if (moments.size_bytes() != state_->moments.bytes()) {
    throw std::invalid_argument("an optimiser was given the moments of another");
  }
  state_->stream.upload(state_->moments.as(), moments.data(), moments.size_bytes());
  state_->stream.upload(state_->clock.as(), &clock, sizeof clock);
}

const float* Network::device_weights() const { return state_->weights.as<float>(); }

std::vector<float> Network::weights() const {
  return to_host(state_->stream, device_weights(), graph().size);
}

std::vector<float> Network::gradients() const {
  const Buffer& buffer = state_->gradients;
  if (!state_->options.keep_gradients) throw std::logic_error("the gradients are not kept");
  if (buffer.bytes() == 0) throw std::logic_error("there are no gradients before a training step");
  std::vector<float> values = to_host(state_->stream, buffer.as<float>(), graph().trainable_end);
  if (state_->element == Element::bfloat16) {
    const auto filters = to_host(state_->stream, buffer.as<Bfloat16>(), graph().filters_end);
    std::ranges::transform(filters, values.begin(), to_float);
  }
  return values;
}

void Network::keep_weights() {
  state_->reserve(state_->kept, state_->weights.bytes());
  state_->stream.copy(state_->kept.as(), state_->weights.as(), state_->weights.bytes());
}

void Network::restore_kept_weights() {
  if (state_->kept.bytes() == 0) throw std::logic_error("no weights were kept");
  state_->stream.copy(state_->weights.as(), state_->kept.as(), state_->weights.bytes());
  state_->weights_changed();
}

std::vector<float> Network::kept_weights() const {
  if (state_->kept.bytes() == 0) throw std::logic_error("no weights were kept");
  return to_host(state_->stream, state_->kept.as<float>(), graph().size);
}

double Network::train(const DeviceImages& images, std::span<const std::int32_t> order,
                      RandomKey key) {
  EpochPlace place;
  return *train(images, order, key, place, {});
}

std::optional<double> Network::train(const DeviceImages& images,
                                     std::span<const std::int32_t> order, RandomKey key,
                                     EpochPlace& place, const Pause& pause) {
  check_images(graph(), images, order);
  if (images.classes > graph().classes()) {
    throw InputError("the data has {} classes, but the model has {}", images.classes,
                     graph().classes());
  }
  if (order.empty()) return std::numeric_limits<double>::quiet_NaN();
  state_->ready_optimiser();
  state_->start_feed(
      images, order, key, place,
      state_->options.balance_classes ? state_->balanced_weights(images, order) : nullptr);
  const bool ended = state_->run(true, place.images, static_cast<int>(order.size()), pause);
  place.loss_sum = to_host(state_->stream, state_->feed.as<Feed>(), 1).front().loss_sum;
  if (!ended) return std::nullopt;
  return place.loss_sum / static_cast<double>(order.size());
}

void Network::precise_bn(const DeviceImages& images, std::span<const std::int32_t> order,
                         int done) {
  const int batch = std::min(state_->options.batch, static_cast<int>(order.size()));
  if (batch == 0 || state_->options.precise_bn_batches == 0) return;
  check_images(graph(), images, order);
  state_->ready_optimiser();
  state_->start_feed(images, order, {}, {done});
  std::vector<Step> forward = state_->steps(true, batch);
  const auto is_loss = [](const Step& step) { return std::holds_alternative<op::Loss>(step.op); };
  forward.erase(std::ranges::find_if(forward, is_loss), forward.end());
  forward.push_back({op::Advance{batch, state_->feed.as<Feed>()}});
  if (auto* input = std::get_if<op::AssembleBatch>(&forward.front().op)) input->augmentation = {};

  const int batches =
      std::min(state_->options.precise_bn_batches, static_cast<int>(order.size()) / batch);
  for (int count = done / batch + 1; count <= batches; ++count) {
    for (Step& step : forward) {
      auto* norm = std::get_if<op::Normalise>(&step.op);
      if (norm != nullptr && norm->running_mean != nullptr && norm->shape.rows() > 1) {
        norm->momentum = 1 / static_cast<float>(count);
        // Zero the statistics first: old + 1 * (new - old) would keep the old value's rounding.
        for (float* statistic : {norm->running_mean, norm->running_variance}) {
          if (count == 1) state_->stream.fill(statistic, 0, float_bytes(norm->shape.channels));
        }
      }
      state_->stream.run(step.op);
    }
  }
}

std::vector<float> Network::predict(const DeviceImages& images,
                                    std::span<const std::int32_t> order) {
  std::vector<float> probabilities;
  predict(images, order, probabilities, {});
  return probabilities;
}

bool Network::predict(const DeviceImages& images, std::span<const std::int32_t> order,
                      std::vector<float>& probabilities, const Pause& pause) {
  check_images(graph(), images, order);
  const std::size_t classes = graph().classes();
  order = order.subspan(std::min(probabilities.size() / classes, order.size()));
  if (order.empty()) return true;
  // Padding the last batch costs less than planning every convolution for one more size.
  std::vector<std::int32_t> padded(order.begin(), order.end());
  padded.resize(round_up<std::size_t>(order.size(), state_->options.batch), order.back());
  state_->reserve(state_->probabilities, float_bytes(std::ssize(padded) * graph().classes()));
  state_->start_feed(images, padded, {});
  int done = 0;
  const bool ended = state_->run(false, done, static_cast<int>(padded.size()), pause);
  const std::vector<float> more = to_host(state_->stream, state_->probabilities.as<float>(),
                                          std::min<std::size_t>(done, order.size()) * classes);
  probabilities.insert(probabilities.end(), more.begin(), more.end());
  return ended;
}

std::vector<Step> Network::training_steps() {
  state_->ready_optimiser();
  return state_->steps(true, state_->options.batch);
}

bool Network::recomputes(const Graph& graph, const TrainingOptions& options,
                         const StreamOptions& stream) {
  return stream.recompute &&
         (stream.ample_bytes == 0 ||
          network_bytes(graph, options, stream.precision, false) > stream.ample_bytes);
}

bool Network::fuses_bias(const Stream& stream) {
  const KernelChoice& variants = stream.options().kernels;
  return stream.device().info().kind == DeviceKind::cuda && !variants.contains("convolution") &&
         !variants.contains("combine");
}

std::size_t Network::device_bytes(const Graph& graph, const TrainingOptions& options,
                                  const StreamOptions& stream) {
  return network_bytes(graph, options, stream.precision, recomputes(graph, options, stream));
}

}  // namespace fedbench
