#include "suites/imaging/model_settings.hpp"

#include "kernels/error.hpp"
#include "models/weights.hpp"
#include "models/zoo/cross_device.hpp"

namespace fedbench {

ModelSpec read_model_spec(const Settings& settings, std::string_view architecture) {
  if (architecture == zoo::kCrossDeviceCnn &&
      settings.stream_options().precision == Precision::bf16) {
    settings.refuse("precision", "must be fp32 or tf32 for " + std::string(architecture));
  }
  return {.architecture = std::string(find_architecture(architecture).name),
          .input_size = settings.integer("model.size", 1),
          .width = settings.positive("model.width", 4),
          .dropout = static_cast<float>(settings.real("model.dropout", 0, 0.99))};
}

TrainingOptions read_training(const Settings& settings) {
  constexpr int kLargestBatch = 4096;
  const bool adam = settings.choice("train.optimiser", {"adam", "sgd"}) == "adam";
  return {.batch = settings.integer("train.batch", 1, kLargestBatch),
          .optimiser = adam ? OptimiserKind::adam : OptimiserKind::sgd,
          .learning_rate = static_cast<float>(settings.positive("train.learning_rate", 1e30)),
          .momentum = static_cast<float>(settings.real("train.momentum", 0, 1)),
          .keep_gradients = false};
}

std::string read_weights_path(const Settings& settings) {
  const std::string path = settings.text("model.weights");
  if (path.empty()) {
    throw InputError(
        "this setting starts from ImageNet weights: give --set model.weights=FOLDER, a folder of "
        "timm's safetensors checkpoints, or --set model.weights=none to train from scratch");
  }
  return path == "none" ? "" : path;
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
