#include "suites/imaging/model_settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.hpp"
#include "models/weights.hpp"
#include "suites/reading_settings.hpp"
#include "suites/scale.hpp"
#include "suites/training_settings.hpp"

namespace fedbench {
namespace {

Augmentation read_augmentation(const Settings& settings) {
  const std::vector<std::string> kinds = settings.texts("train.augment");
  const auto has = [&](std::string_view kind) { return std::ranges::count(kinds, kind) > 0; };
  if (has("none") && kinds.size() > 1) settings.refuse("train.augment", "has none beside others");
  return {has("affine"), has("jitter"), has("pad_crop"), has("flip")};
}

}  // namespace

void declare_imaging(Schema& schema, const std::string& epochs) {
  declare_reading(schema, Reads::images);
  declare_training(schema, {"1e-3", "16", epochs});
  declare_scale(schema, "clients and the synthetic images");
  // clang-format off
  schema.add({
    Setting("dirichlet_alpha", "0.5", "The lower, the more unevenly each class is divided.")
        .range(1e-6, 1e6).when("partition", "dirichlet"),
    Setting("min_client_size", "10", "Clients are topped up to it, or to half the mean if less.")
        .range(0).when("partition", "dirichlet").was("0"),
    Setting("gpu_precision", "'tf32'", "What precision = auto is on a GPU.")
        .one_of({"fp32", "tf32", "bf16"}),
    Setting("data.max_train", "0", "The most images that the clients get in all; 0 is no limit.")
        .range(0),
    Setting("model.size", "224", "Input pixels a side, raised to a model's smallest.").range(1),
    Setting("model.width", "1.0", "Scales every channel count. ImageNet weights need 1.").positive(4),
    Setting("model.dropout", "0.2", "The dropout before the classifier.").range(0, 0.99),
    Setting("model.weights", "'none'", "A folder of timm checkpoints, imagenet once fetched, or none.")
        .path(),
    Setting("model.trainable", "'all'", "all, head, or how many last stages train with the head."),
    Setting("train.augment", "[]", "How training images are varied.")
        .one_of({"affine", "jitter", "pad_crop", "flip", "none"}),
    Setting("train.class_weights", "'none'", "balanced makes the classes weigh alike in the loss.")
        .one_of({"none", "balanced"})});
  // clang-format on
}

ModelSpec read_model_spec(const Settings& settings, std::string_view architecture) {
  return {.architecture = std::string(find_architecture(architecture).name),
          .input_size = settings.integer("model.size"),
          .width = settings.real("model.width"),
          .dropout = static_cast<float>(settings.real("model.dropout"))};
}

TrainingOptions read_training(const Settings& settings) {
  const bool balanced = settings.text("train.class_weights") == "balanced";
  if (balanced && settings.integer("train.batch") == 1) {
    settings.refuse("train.class_weights",
                    "does nothing at train.batch=1, since a batch's loss is a weighted mean: raise "
                    "the batch, or set it to none");
  }
  const bool adam = settings.text("train.optimiser") == "adam";
  return {.batch = settings.integer("train.batch"),
          .optimiser = adam ? OptimiserKind::adam : OptimiserKind::sgd,
          .learning_rate = static_cast<float>(settings.real("train.learning_rate")),
          .momentum = static_cast<float>(settings.real("train.momentum")),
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
