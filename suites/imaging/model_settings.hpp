// The settings `model.*` and `train.*`, and the weights that a network starts from.
#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/random.hpp"
#include "models/architectures.hpp"
#include "models/training_options.hpp"
#include "runtime/study.hpp"

namespace fedbench {

/// The settings `model.*` and `train.*` of every suite on the graph engine.
void declare_graph_training(Schema& schema, const std::string& epochs);
/// Those, and the settings for reading images and for scaling a study.
void declare_imaging(Schema& schema, const std::string& epochs);
/// train.cohort, for the suites whose clients share a model.
void declare_cohort(Schema& schema);
/// NetworkPlan::cohort.
int read_cohort(const Settings& settings);

/// model.file, for the suites that have model.name. Call it once both that and `model.*` are there.
void declare_model_file(Schema& schema);
/// The value of model.file, or else of model.name.
std::string model_of(const Settings& settings);

/// The model from `model.*`, and a name or a model file. Its classes are yet to be set.
ModelSpec read_model_spec(const Settings& settings, const std::string& model);
/// A checkpoint that `fedbench.convert` has made of Keras's weights brings its own graph.
void take_graph_of(const std::filesystem::path& checkpoint, ModelSpec& spec);
/// What model.size = 0 stands for: with synthetic images, and with a first image of that size.
inline constexpr int kSyntheticSize = 32;
inline int own_size(int height, int width) { return std::min(224, std::max(height, width)); }
/// Such as "scratch" or the checkpoint's name.
std::string start_text(const ModelSpec& spec, const std::filesystem::path& checkpoint);
/// The options from `train.*`. Their first trained stage is yet to be set.
TrainingOptions read_training(const Settings& settings);
/// Sentences for a run's notes on its augmentation and class weights, if it has any.
std::vector<std::string> describe_recipe(const Settings& settings);
/// The path that `model.weights` stands for. Empty to start from scratch.
std::string read_weights_path(const Settings& settings);

/// The model file, or else the file that such a path gives for model.name: itself, or one in that
/// folder. Throws InputError if none.
std::filesystem::path checkpoint_at(const std::string& path, const Settings& settings);
/// The checkpoint's weights, or fresh ones if `checkpoint` is empty.
std::vector<float> starting_weights(const Graph& graph, const std::filesystem::path& checkpoint,
                                    RandomKey key);

/// Lists these files' checksums in the record's table "inputs". An empty path is passed over.
void name_starting_weights(const RunContext& context, std::span<const std::filesystem::path> files);

/// Refuses a new run that would freeze stages at their random start.
void require_weights_to_freeze(const RunContext& context,
                               std::span<const std::filesystem::path> files);

}  // namespace fedbench
