#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <map>
#include <numeric>
#include <optional>

#include "cli/commands.hpp"
#include "cli/export/csv_text.hpp"
#include "cli/pick_model.hpp"
#include "cli/weights_description.hpp"
#include "core/error.hpp"
#include "core/terminal_text.hpp"
#include "datasets/download/downloads.hpp"
#include "datasets/images/images.hpp"
#include "datasets/images/scan.hpp"
#include "kernels/devices/devices.hpp"
#include "models/model_file.hpp"
#include "models/network.hpp"
#include "models/weights.hpp"
#include "record/record.hpp"
#include "record/weight_store.hpp"
#include "suites/reading_settings.hpp"

namespace fedbench {
namespace {

/// The memory for the pixels and probabilities of one chunk of images.
constexpr std::size_t kChunkBytes = std::size_t{256} << 20;

struct Voter {
  ModelSpec spec;
  std::filesystem::path weights;
  double vote = 1;
};

struct Voters {
  std::vector<Voter> models;
  std::vector<std::string> classes;  ///< Empty if they are not known.
  std::string pixel_range;
  TableInputs inputs;
};

/// What the file says of itself, and what the options add.
ModelSpec spec_of_file(const PredictOptions& options, ModelSpec spec) {
  const std::string file = options.weights;
  if (!spec.layers.empty()) {
    const int own = read_model_file(file).input_size;
    if (!options.model.empty() || options.width || (own > 0 && options.size.value_or(own) != own))
      throw InputError("{} has its own graph and input: leave out --model, --width and --size",
                       file);
  }
  if (!options.model.empty()) {
    const std::string_view name = find_architecture(options.model).name;
    if (!spec.architecture.empty() && name != spec.architecture) {
      throw InputError("{} holds a {}, not a {}", file, spec.architecture, name);
    }
    spec.architecture = name;
  }
  spec.input_size = options.size.value_or(spec.input_size);
  spec.width = options.width.value_or(spec.width > 0 ? spec.width : 1);
  if (spec.architecture.empty()) {
    throw InputError(file + " does not say which model it is of: give --model NAME and --size N");
  }
  if (!options.size && spec.input_size == 0) {
    throw InputError(file +
                     " does not say what size of image it was trained on: give --size N, "
                     "which is 224 for most of ImageNet's weights");
  }
  return spec;
}

Voters voters_from_file(const PredictOptions& options) {
  WeightsDescription about = description_of(options.weights);
  ModelSpec spec = spec_of_file(options, about.spec);
  if (spec.variant.features > 0 && about.inputs.features.empty())
    throw InputError(
        "{} does not say how a table becomes its inputs: use --run, or the file from `fedbench "
        "export --models`",
        options.weights.string());
  const Graph graph = build_model(spec);
  if (graph.input_size() > spec.input_size) {
    fmt::print(stderr, "{} takes its smallest input, {} pixels\n", spec.architecture,
               graph.input_size());
  }
  const int outputs = classes_in(options.weights, graph);
  spec.classes = std::max(outputs, 2);
  spec.loss = outputs == 1 ? LossKind::binary : LossKind::softmax;
  return {{{spec, options.weights}},
          std::move(about.classes),
          std::move(about.pixel_range),
          std::move(about.inputs)};
}

Voters voters_from_run(const PredictOptions& options) {
  Record record = read_record(options.run);
  fmt::print(stderr, "{}", printable(pick_model(record, options.picks)));
  if (record.synthetic) fmt::print(stderr, "These models were trained on synthetic data.\n");
  const WeightStore store(options.run);
  Voters voters;
  for (const FinalModel& model : final_models(record)) {
    Voter& voter =
        voters.models.emplace_back(model.spec, store.checked_file(model.sha256), model.vote);
    voter.spec.layers = layers_in(voter.weights);
  }
  voters.classes = class_names(record);
  voters.pixel_range = pixel_range_of(record);
  voters.inputs = TableInputs::of(record);
  return voters;
}

/// Labels need not be in alphabetical order, so the CSV's header alone could be misread.
void name_classes(std::span<const std::string> classes) {
  for (std::size_t label = 0; label < classes.size(); ++label) {
    fmt::print(stderr, "p{}: {}\n", label, printable(classes[label]));
  }
  if (classes.size() == 2) fmt::print(stderr, "The positive class is p1.\n");
}

DatasetIndex images_to_predict(const PredictOptions& options, const Voters& voters) {
  ReadingOptions reading = read_reading_options(
      layered_settings({.suite = "ensemble", .assignments = options.assignments}));
  if (!reading.pixel_range) reading.pixel_range = parse_pixel_range(voters.pixel_range);
  DatasetIndex dataset =
      scan_images(path_or_fetched(options.images), reading, Labels::ignored).dataset;
  for (const std::string& note : dataset.notes.sentences)
    fmt::print(stderr, "{}\n", printable(note));
  return dataset;
}

/// A vote that holds one network at a time.
class Panel {
 public:
  Panel(Stream& stream, std::vector<Voter> voters) : stream_(stream), voters_(std::move(voters)) {
    for (const Voter& voter : voters_) {
      const Graph graph = build_model(voter.spec);
      if (classes_ != 0 && classes_ != graph.classes()) {
        throw InputError("the run's models differ in their number of classes");
      }
      classes_ = graph.classes();
      largest_input_ = std::max(largest_input_, graph.input_size());
    }
  }

  [[nodiscard]] int classes() const { return classes_; }
  [[nodiscard]] std::size_t images_per_chunk() const {
    const std::size_t pixels = std::size_t{3} * largest_input_ * largest_input_;
    return kChunkBytes / (pixels + sizeof(double) * classes_);
  }

  /// [indices.size(), classes], summed as op::Vote does.
  std::vector<float> predict(const DatasetIndex& dataset, const SampleIndices& indices) {
    std::vector<std::int32_t> order(indices.size());
    std::iota(order.begin(), order.end(), 0);
    std::map<int, DeviceImages> images;  // By size.
    std::vector<double> sums(indices.size() * classes_);
    for (const Voter& voter : voters_) {
      Network& network = load(voter);
      const int size = network.graph().input_size();
      if (!images.contains(size)) {
        const Images decoded = decode_images(dataset, indices, size);
        images[size] =
            upload_images(stream_, decoded.pixels, decoded.labels, size, decoded.channels);
      }
      const std::vector<float> probabilities = network.predict(images[size], order);
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += voter.vote * probabilities[i];
    }
    return {sums.begin(), sums.end()};
  }

 private:
  Network& load(const Voter& voter) {
    if (!network_ || loaded_->spec != voter.spec)
      network_.emplace(stream_, build_model(voter.spec));
    if (loaded_ != &voter) network_->set_weights(read_weights(network_->graph(), voter.weights));
    loaded_ = &voter;
    return *network_;
  }

  Stream& stream_;
  std::vector<Voter> voters_;
  int classes_ = 0;
  int largest_input_ = 0;
  const Voter* loaded_ = nullptr;
  std::optional<Network> network_;
};

/// A path that a spreadsheet would take for a formula gets "./", and still names its file.
std::string path_cell(std::string path) {
  if (path.find_first_of("=+-@ \t\r\n") == 0) path.insert(0, "./");
  return quoted_cell(path);
}

void print_header(int classes) {
  fmt::print("path");
  for (int label = 0; label < classes; ++label) fmt::print(",p{}", label);
  fmt::print("\n");
}

/// Prints each row's line in the file, its likeliest class, and its probabilities.
void predict_rows(const PredictOptions& options, const Voters& voters, Stream& stream) {
  const auto& [features, encoding, scaling, missing, bounds_as_limits] = voters.inputs;
  const Voter& voter = voters.models.front();
  Network network(stream, build_model(voter.spec), {.batch = 256});
  const std::size_t classes = network.graph().classes();
  if (std::ssize(features) != voter.spec.variant.features || voters.classes.size() != classes) {
    throw InputError("the model does not fit its lists of inputs and classes");
  }
  network.set_weights(read_weights(network.graph(), voter.weights));
  ReadingOptions reading = read_reading_options(
      layered_settings({.suite = "experiment", .assignments = options.assignments}));
  reading.missing.insert(reading.missing.end(), missing.begin(), missing.end());
  reading.bounds_as_limits |= bounds_as_limits;
  const EncodedRows rows = encode_rows(path_or_fetched(options.images), encoding, reading);
  std::vector<float> scaled(rows.values.size());
  for (std::size_t i = 0; i < scaled.size(); ++i)
    scaled[i] = scaling[i % scaling.size()].apply(rows.values[i]);
  std::vector<std::int32_t> order(rows.lines.size());
  const DeviceImages inputs = upload_rows(stream, scaled, order);
  std::iota(order.begin(), order.end(), 0);
  const std::vector<float> probabilities = network.predict(inputs, order);
  Table table;
  for (std::size_t row = 0; row < order.size(); ++row) {
    const auto own = std::span(probabilities).subspan(row * classes, classes);
    if (!std::isfinite(own[0]))
      throw CheckFailed("the probabilities for line {} are not finite", rows.lines[row]);
    Row cells{{"line", rows.lines[row]},
              {"prediction", voters.classes[std::ranges::max_element(own) - own.begin()]}};
    for (std::size_t label = 0; label < classes; ++label)
      cells.emplace_back(fmt::format("p{}", label), own[label]);
    table.append(cells);
  }
  fmt::print("{}", csv_text(table));
}

}  // namespace

void predict_command(const PredictOptions& options) {
  const ChosenDevice chosen = choose_device(options.device);
  const auto stream = chosen.device->open_stream({.check_convolutions = true});
  const Voters voters = options.run.empty() ? voters_from_file(options) : voters_from_run(options);
  name_classes(voters.classes);
  if (voters.models.front().spec.variant.features > 0)
    return predict_rows(options, voters, *stream);
  Panel panel(*stream, voters.models);
  const DatasetIndex dataset = images_to_predict(options, voters);
  fmt::print(stderr, "Device: {} ({})\n", name_of(chosen.device->info().kind), chosen.reason);

  const std::size_t count = dataset.samples.size();
  const std::size_t classes = panel.classes();
  for (std::size_t first = 0; first < count; first += panel.images_per_chunk()) {
    SampleIndices indices(std::min(panel.images_per_chunk(), count - first));
    std::iota(indices.begin(), indices.end(), static_cast<std::int32_t>(first));
    const std::vector<float> probabilities = panel.predict(dataset, indices);
    const auto is_finite = [](float probability) { return std::isfinite(probability); };
    if (const auto bad = std::ranges::find_if_not(probabilities, is_finite);
        bad != probabilities.end()) {
      throw CheckFailed("the model has diverged: its probabilities for {} are not finite",
                        dataset.path_of(indices[(bad - probabilities.begin()) / classes]));
    }
    if (first == 0) print_header(panel.classes());
    for (std::size_t row = 0; row < indices.size(); ++row) {
      fmt::print("{},{}\n", path_cell(dataset.path_of(indices[row])),
                 fmt::join(std::span(probabilities).subspan(row * classes, classes), ","));
    }
  }
}

}  // namespace fedbench
