#include "suites/strategies/design.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "datasets/synthetic/shapes.hpp"
#include "models/weights.hpp"
#include "suites/imaging/image_data.hpp"
#include "suites/imaging/model_settings.hpp"
#include "suites/privacy_settings.hpp"
#include "suites/strategies/tables.hpp"

namespace fedbench::strategies {
namespace {

std::filesystem::path checkpoint_of(const Options& options) {
  std::error_code absent;
  const Architecture& architecture = find_architecture(options.model.architecture);
  if (options.weights.empty() || std::filesystem::is_regular_file(options.weights, absent)) {
    require_own_normalisation(options.weights, architecture);
    return options.weights;
  }
  if (std::filesystem::is_directory(options.weights, absent)) {
    if (auto file = find_checkpoint(options.weights, architecture)) return *std::move(file);
  }
  throw InputError(fmt::format(
      "model.weights: {} is neither a safetensors file nor a folder with {}.safetensors; set "
      "model.weights=none to train from scratch",
      options.weights, architecture.checkpoint_name()));
}

DatasetIndex load_dataset(const DataOptions& options, const RunContext& context) {
  if (!context.data.empty()) return scan_for_all_ranks(context);
  return options.synthetic_shapes ? shapes_dataset(options.synthetic_images)
                                  : fundus_dataset(options.synthetic_images);
}

int add_shard(Design& design, SampleIndices samples, std::string_view split) {
  design.plan.shards.push_back(std::move(samples));
  design.split_of_shard.push_back(split);
  return static_cast<int>(design.plan.shards.size()) - 1;
}

/// Nothing is chosen by a score, so the outsiders may be scored along the way; the test splits are
/// kept for the end.
std::vector<ScoredShard> add_scored_shards(Design& design, const Division& division) {
  std::vector<ScoredShard> scored;
  for (const Split split : {Split::val, Split::test}) {
    const auto part = static_cast<std::size_t>(split);
    for (int client = 0; client < std::ssize(division.clients); ++client) {
      const SampleIndices& images = division.clients[client][part];
      if (images.empty()) continue;
      scored.push_back({add_shard(design, images, kSplitNames[part]), client, split == Split::val});
    }
  }
  scored.push_back({add_shard(design, division.external_test, kExternalTest), kServer, true});
  return scored;
}

std::vector<int> add_training_shards(Design& design, const Division& division,
                                     std::string_view filter) {
  std::vector<int> shards;
  std::size_t total = 0;
  for (const ClientImages& client : division.clients) {
    SampleIndices images = client.front();
    if (filter == kRejectFilter) {
      std::erase_if(images, [&](int at) { return design.qualities[at].grade == Quality::reject; });
    }
    total += images.size();
    shards.push_back(add_shard(design, std::move(images), kSplitNames.front()));
  }
  if (total == 0) {
    throw InputError(
        "every training image is graded Reject, so the filter leaves none: use --set filters=none");
  }
  return shards;
}

void add_runs(Design& design, std::size_t index, const Options& options,
              const RunContext& context) {
  const Division& division = design.divisions[index];
  MethodRun run = options.common;
  run.scored = add_scored_shards(design, division);
  run.start = division.repeat;
  run.key = repeat_key(context, division.repeat).with("train");
  for (const std::string& filter : options.filters) {
    run.train = add_training_shards(design, division, filter);
    std::vector<std::int64_t> images;
    images.reserve(run.train.size());
    for (const int shard : run.train) images.push_back(std::ssize(design.plan.shards[shard]));
    for (const Variant& variant : options.variants) {
      // No filter changes a model that is not trained.
      if (variant.method->kind == MethodKind::initial && filter != options.filters.front())
        continue;
      run.method = variant.method->name;
      run.hyperparameters = variant.hyperparameters;
      run.sgd_rate = run.method == "scaffold" ? options.scaffold_rate : 0;
      check_run(run, images);
      design.plan.runs.push_back(run);
      design.places.push_back({&variant, index, filter});
    }
  }
}

}  // namespace

Design design_study(const Options& options, const RunContext& context, PhaseLog& phases) {
  Design design{.plan = {.training = options.training,
                         .stream_options = context.stream_options,
                         .reduction = options.reduction},
                .model = options.model};
  RoundPlan& plan = design.plan;
  context.world.together([&] { design.checkpoint = checkpoint_of(options); });
  require_weights_to_freeze(context, {&design.checkpoint, 1});
  plan.dataset = load_dataset(options.data, context);
  name_data(context, plan.dataset);
  name_starting_weights(context, {&design.checkpoint, 1});
  context.accept_inputs();
  design.model.classes = static_cast<int>(plan.dataset.classes.size());
  plan.graph = build_model(design.model);
  design.model.input_size = plan.graph.input_size();
  plan.training.first_trained_stage = first_trained_stage(plan.graph, options.trainable);

  phases.enter("grade");
  if (options.needs_quality()) design.qualities = grade_images(plan.dataset, options.data, context);
  phases.enter("initialise");
  design.divisions = divide_images(plan.dataset, design.qualities, options, context);
  require_small_delta(context, options.common.privacy,
                      std::ssize(design.divisions.front().clients));
  for (std::size_t index = 0; index < design.divisions.size(); ++index) {
    add_runs(design, index, options, context);
  }
  return design;
}

}  // namespace fedbench::strategies
