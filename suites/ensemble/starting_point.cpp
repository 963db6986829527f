#include "suites/ensemble/starting_point.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "models/weights.hpp"
#include "suites/imaging/model_settings.hpp"

namespace fedbench::ensemble {

std::vector<FederatedModel> build_models(const Options& options, int classes) {
  std::vector<FederatedModel> models;
  for (ModelSpec spec : options.models) {
    spec.classes = classes;
    FederatedModel model{{build_model(spec), options.training}, spec};
    model.spec.input_size = model.graph.input_size();
    model.training.first_trained_stage = first_trained_stage(model.graph, options.trainable);
    models.push_back(std::move(model));
  }
  return models;
}

std::vector<std::filesystem::path> find_checkpoints(Options& options, const Settings& settings) {
  std::vector<std::filesystem::path> files;
  std::string_view wanted;
  bool found = false;
  for (const std::string& name : settings.texts("models")) {
    ModelSpec& spec = options.models[files.size()];
    std::filesystem::path& file = files.emplace_back(settings.file_of(name));
    if (!file.empty() || options.weights.empty()) continue;
    const Architecture& architecture = find_architecture(spec.architecture);
    file = find_checkpoint(options.weights, architecture).value_or("");
    take_graph_of(file, spec);
    if (wanted.empty()) wanted = architecture.checkpoint_name();
    found |= !file.empty();
  }
  if (!wanted.empty() && !found) {
    throw InputError(
        "model.weights: {} has no checkpoint for any of the models, such as {}.safetensors; "
        "get weights with `fedbench data fetch imagenet`, or set model.weights=none to train from "
        "scratch",
        options.weights, wanted);
  }
  return files;
}

std::vector<std::string> leave_out_models_without_weights(
    Options& options, std::vector<std::filesystem::path>& files) {
  std::vector<std::string> left_out;
  if (!options.needs_weights || options.weights.empty()) return left_out;
  std::vector<ModelSpec> kept;
  for (std::size_t model = 0; model < files.size(); ++model) {
    if (files[model].empty()) {
      left_out.push_back(options.models[model].architecture);
    } else {
      kept.push_back(options.models[model]);
    }
  }
  options.models = std::move(kept);
  std::erase(files, std::filesystem::path());
  return left_out;
}

}  // namespace fedbench::ensemble
