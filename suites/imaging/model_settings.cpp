#include "suites/imaging/model_settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.hpp"
#include "models/weights.hpp"

namespace fedbench {
namespace {

Augmentation read_augmentation(const Settings& settings) {
  const std::vector<std::string> kinds =
      settings.choices("train.augment", {"affine", "jitter", "pad_crop", "flip", "none"});
  const auto has = [&](std::string_view kind) { return std::ranges::count(kinds, kind) > 0; };
  if (has("none") && kinds.size() > 1) settings.refuse("train.augment", "has none beside others");
  return {has("affine"), has("jitter"), has("pad_crop"), has("flip")};
}

}  // namespace

ModelSpec read_model_spec(const RunContext& context, std::string_view architecture) {
  const Settings& settings = context.settings;
  if (architecture == "cross_device_cnn" && context.stream_options.precision == Precision::bf16) {
    settings.refuse("precision", "must be fp32 or tf32 for " + std::string(architecture));
  }
  return {.architecture = std::string(find_architecture(architecture).name),
          .input_size = settings.integer("model.size", 1),
          .width = settings.positive("model.width", 4),
          .dropout = static_cast<float>(settings.real("model.dropout", 0, 0.99))};
}

TrainingOptions read_training(const Settings& settings) {
  constexpr int kLargestBatch = 4096;
  const bool balanced = settings.choice("train.class_weights", {"none", "balanced"}) == "balanced";
  if (balanced && settings.integer("train.batch", 1, kLargestBatch) == 1) {
    settings.refuse("train.class_weights",
                    "does nothing at train.batch=1, since a batch's loss is a weighted mean: raise "
                    "the batch, or set it to none");
  }
  const bool adam = settings.choice("train.optimiser", {"adam", "sgd"}) == "adam";
  return {.batch = settings.integer("train.batch", 1, kLargestBatch),
          .optimiser = adam ? OptimiserKind::adam : OptimiserKind::sgd,
          .learning_rate = static_cast<float>(settings.positive("train.learning_rate", 1e30)),
          .momentum = static_cast<float>(settings.real("train.momentum", 0, 1)),
          .keep_gradients = false,
          .augmentation = read_augmentation(settings),
          .balance_classes = balanced};
}

std::vector<std::string> describe_recipe(const Settings& settings) {
  const TrainingOptions training = read_training(settings);
  std::vector<std::string> sentences;
  if (training.augmentation.any()) {
    sentences.push_back(fmt::format("Training images are augmented: {}.",
                                    fmt::join(settings.texts("train.augment"), ", ")));
  }
  if (training.balance_classes) {
    sentences.emplace_back(
        "The classes weigh alike in training, so probabilities are not calibrated to their "
        "prevalence.");
  }
  return sentences;
}

std::string read_weights_path(const Settings& settings) {
  const std::string path = settings.text("model.weights");
  if (path.empty()) {
    throw InputError(
        "this preset starts from trained weights: give --set model.weights=FOLDER, a folder of "
        "timm's safetensors checkpoints, or --set model.weights=none to train from scratch");
  }
  return path == "none" ? "" : path;
}

std::vector<Dependence> image_dependences(const RunContext& context) {
  const std::string partition = context.settings.text("partition");
  return {
      {{"dirichlet_alpha", "min_client_size"}, partition == "dirichlet", "partition=dirichlet"},
      {{"clients"}, partition != "by_source", "a partition other than by_source"},
      {{"data.synthetic", "data.synthetic_images", "data.synthetic_train", "data.synthetic_test"},
       context.data.empty(),
       "a run without --data"},
      {{"data.label", "data.positive", "data.negative", "data.drop_labels", "data.patient",
        "data.patient_ids", "data.site", "data.split", "data.classes", "data.path_column",
        "data.image_folder", "data.levels", "data.pixel_range", "data.allow_overlap",
        "data.encoding", "data.sheet"},
       !context.data.empty(),
       "--data"},
      {{"train.momentum"},
       context.settings.text("train.optimiser") == "sgd",
       "train.optimiser=sgd"}};
}

void require_weights_to_freeze(const RunContext& context,
                               std::span<const std::filesystem::path> files) {
  if (!context.is_new || context.settings.text("model.trainable") == "all" ||
      std::ranges::none_of(files, [](const auto& file) { return file.empty(); })) {
    return;
  }
  context.settings.refuse(
      "model.trainable",
      "would freeze random weights: it needs a checkpoint in model.weights for every model");
}

std::vector<float> starting_weights(const Graph& graph, const std::filesystem::path& checkpoint,
                                    RandomKey key) {
  if (checkpoint.empty()) return initial_weights(graph, key);
  return read_pretrained(graph, checkpoint, key).weights;
}

void name_starting_weights(const RunContext& context,
                           std::span<const std::filesystem::path> files) {
  if (context.world.rank() != 0) return;
  for (const std::filesystem::path& file : files) {
    if (file.empty()) continue;
    context.record.measurements["inputs"].append(
        {{"file", file.filename().string()}, {"checksum", hash_of_file(file)}});
  }
}

}  // namespace fedbench
