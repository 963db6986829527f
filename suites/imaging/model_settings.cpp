#include "suites/imaging/model_settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "core/error.hpp"
#include "models/model_file.hpp"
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
  if (has("pad_crop") && has("reflect_crop")) settings.refuse("train.augment", "has two crops");
  return {has("affine"), has("jitter"), has("pad_crop") || has("reflect_crop"), has("flip"),
          has("reflect_crop")};
}

}  // namespace

void declare_imaging(Schema& schema, const std::string& epochs) {
  declare_reading(schema, Reads::images);
  declare_scale(schema, "clients and the synthetic images");
  declare_graph_training(schema, epochs);
}

void declare_graph_training(Schema& schema, const std::string& epochs) {
  declare_training(schema, {"1e-3", "16", epochs});
  const Setting::Condition has_mlp{"the model mlp", [](const Settings& settings, bool) {
                                     return settings.has("models")
                                                ? settings.lists("models", "mlp")
                                                : settings.lists("model.name", "mlp") ||
                                                      settings.lists("model.name", "auto");
                                   }};
  // clang-format off
  schema.add({
    Setting("gpu_precision", "'tf32'", "What precision = auto is on a GPU.")
        .one_of({"fp32", "tf32", "bf16"}),
    Setting("run.image_memory_mib", "0", "Each rank's memory for decoded images; 0 is half of its device's.")
        .range(0).operational(),
    Setting("data.max_train", "0", "The most images that the clients get in all; 0 is no limit.")
        .range(0),
    Setting("model.size", "224", "Input pixels a side, raised to a model's smallest.").range(1),
    Setting("model.width", "1.0", "Scales every channel count. ImageNet weights need 1.").positive(4),
    Setting("model.dropout", "0.2", "The dropout before the classifier.").range(0, 0.99),
    Setting("model.norm", "'batch'", "group puts a group norm in each batch norm's place.").one_of({"batch", "group"}),
    Setting("model.groups", "8", "A group norm's groups, or the most of them that divide its channels.")
        .range(1, 1024).when("model.norm", "group"),
    Setting("model.stem", "'standard'", "small starts resnet18 or resnet50 with one 3x3 convolution.")
        .one_of({"standard", "small"}),
    Setting("model.channels", "'3'", "The input's channels: 3, or 1 for grey.").one_of({"1", "3"}),
    Setting("model.pixels", "'own'", "Input scaling: the model's own, to [0, 1], to [-1, 1], or ImageNet's.")
        .one_of({"own", "unit", "centred", "imagenet"}),
    Setting("model.hidden", "[64, 32]", "The widths of mlp's hidden layers.").whole(1, 8192).needs(has_mlp),
    Setting("model.weights", "'none'", "A folder of timm checkpoints, imagenet once fetched, or none.")
        .path(),
    Setting("model.trainable", "'all'", "all, head, or how many last stages train with the head."),
    Setting("train.augment", "[]", "How training images are varied.")
        .one_of({"affine", "jitter", "pad_crop", "reflect_crop", "flip", "none"}),
    Setting("train.class_weights", "'none'", "balanced makes the classes weigh alike in the loss.")
        .one_of({"none", "balanced"})});
  // clang-format on
}

void declare_cohort(Schema& schema) {
  schema.add(
      {Setting("train.cohort", "'auto'",
               "How many clients share each launch; auto joins those of a small model on a GPU.")
           .was("'1'")});
}

int read_cohort(const Settings& settings) {
  constexpr int kWidest = 1024;
  const std::string text = settings.text("train.cohort");
  if (text == "auto") return 0;
  int clients = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), clients).ptr;
  if (end != text.data() + text.size() || clients < 1 || clients > kWidest) {
    settings.refuse("train.cohort",
                    fmt::format("must be auto, or a whole number from 1 to {}", kWidest));
  }
  return clients;
}

void declare_model_file(Schema& schema) {
  const Setting::Condition is_built_in{
      "a built-in model: a model file has its own layers, weights and inputs",
      [](const Settings& settings, bool) { return settings.text("model.file").empty(); }};
  for (auto& [key, setting] : schema.settings) {
    if (key.starts_with("model.") && key != "model.trainable" && key != "model.size")
      setting.needs(is_built_in);
  }
  schema["model.size"].needs(
      {"a model that takes any size: a model file has its example's",
       [](const Settings& settings, bool) {
         const std::filesystem::path file = settings.file_of(settings.text("model.file"));
         return file.empty() || std::ranges::count(std::array{0, settings.integer("model.size")},
                                                   read_model_file(file).input_size) > 0;
       }});
  schema.add(
      {Setting("model.file", "''", "A model from fedbench.export_model, in place of model.name.")
           .held()});
}

std::string model_of(const Settings& settings) {
  return settings.text(settings.text("model.file").empty() ? "model.name" : "model.file");
}

void take_graph_of(const std::filesystem::path& checkpoint, ModelSpec& spec) {
  if (checkpoint.empty() || !spec.layers.empty() || layers_in(checkpoint).empty()) return;
  const ModelSpec own = read_model_file(checkpoint);
  if (own.input_size > 0) return;  // An exported module, of which only the weights are asked for.
  if (own.architecture != spec.architecture || spec.width != 1 || spec.variant != own.variant) {
    throw InputError(
        "{} holds {} with a graph of its own, so it needs that model, at model.width=1 and with no "
        "other change",
        checkpoint.string(), own.architecture);
  }
  spec.layers = own.layers;
}

std::string start_text(const ModelSpec& spec, const std::filesystem::path& checkpoint) {
  if (!spec.layers.empty()) return "its model file";
  return checkpoint.empty() ? "scratch" : checkpoint.filename().string();
}

ModelSpec read_model_spec(const Settings& settings, const std::string& model) {
  if (const std::filesystem::path file = settings.file_of(model); !file.empty()) {
    ModelSpec spec = read_model_file(file);
    if (spec.input_size == 0) spec.input_size = settings.integer("model.size");
    spec.variant.features = 0;  // The data's, if it is a table.
    return spec;
  }
  return {
      .architecture = std::string(find_architecture(model).name),
      .input_size = settings.integer("model.size"),
      .width = settings.real("model.width"),
      .dropout = static_cast<float>(settings.real("model.dropout")),
      .variant = {
          .channels = settings.text("model.channels") == "1" ? 1 : 3,
          .groups = settings.text("model.norm") == "group" ? settings.integer("model.groups") : 0,
          .small_stem = settings.text("model.stem") == "small",
          .pixels = settings.text("model.pixels") == "own" ? "" : settings.text("model.pixels"),
          .hidden = model == "mlp" ? settings.integers("model.hidden") : std::vector<int>()}};
}

TrainingOptions read_training(const Settings& settings) {
  const bool balanced = settings.text("train.class_weights") == "balanced";
  if (balanced && settings.integer("train.batch") == 1) {
    settings.refuse("train.class_weights",
                    "does nothing at train.batch=1, since a batch's loss is a weighted mean: raise "
                    "the batch, or set it to none");
  }
  const bool adam = settings.text("train.optimiser") != "sgd";
  return {.batch = settings.integer("train.batch"),
          .optimiser = adam ? OptimiserKind::adam : OptimiserKind::sgd,
          .learning_rate = static_cast<float>(settings.real("train.learning_rate")),
          .momentum = static_cast<float>(settings.real("train.momentum")),
          .keep_gradients = false,
          .augmentation = read_augmentation(settings),
          .balance_classes = balanced,
          .regulariser = read_regulariser(settings)};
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
  if (settings.has("model.file") && !settings.text("model.file").empty()) return "";
  const std::string path = settings.text("model.weights");
  if (path.empty()) {
    throw InputError(
        "this preset starts from trained weights: give --set model.weights=imagenet after "
        "`fedbench data fetch imagenet`, or a folder of timm's safetensors checkpoints, or --set "
        "model.weights=none to train from scratch");
  }
  return path == "none" ? "" : path;
}

std::filesystem::path checkpoint_at(const std::string& path, const Settings& settings) {
  if (!settings.text("model.file").empty()) return settings.file_of(settings.text("model.file"));
  std::error_code absent;
  const Architecture& architecture = find_architecture(settings.text("model.name"));
  if (path.empty() || std::filesystem::is_regular_file(path, absent)) {
    require_own_normalisation(path, architecture);
    return path;
  }
  if (std::filesystem::is_directory(path, absent)) {
    if (auto file = find_checkpoint(path, architecture)) return *std::move(file);
  }
  throw InputError(
      "model.weights: {} is neither a safetensors file nor a folder with {}.safetensors; set "
      "model.weights=none to train from scratch",
      path, architecture.checkpoint_name());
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
    const auto is_it = [&](const auto& held) { return file == held.second; };
    if (file.empty() || std::ranges::any_of(context.settings.held_files, is_it)) continue;
    context.record.measurements["inputs"].append(
        {{"file", file.filename().string()}, {"checksum", hash_of_file(file)}});
  }
}

}  // namespace fedbench
