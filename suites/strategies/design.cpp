#include "suites/strategies/design.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "datasets/synthetic/shapes.hpp"
#include "models/weights.hpp"
#include "suites/averaging.hpp"
#include "suites/imaging/image_data.hpp"
#include "suites/imaging/model_settings.hpp"
#include "suites/privacy_settings.hpp"
#include "suites/strategies/tables.hpp"

namespace fedbench::strategies {
namespace {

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

/// Nothing is chosen by a score, so the external test set may be evaluated along the way; the test
/// splits are kept for the end.
std::vector<EvaluatedShard> add_evaluated_shards(Design& design, const Division& division) {
  std::vector<EvaluatedShard> evaluated;
  for (const Split split : {Split::val, Split::test}) {
    const auto part = static_cast<std::size_t>(split);
    for (int client = 0; client < std::ssize(division.clients); ++client) {
      const SampleIndices& images = division.clients[client][part];
      if (images.empty()) continue;
      evaluated.push_back(
          {add_shard(design, images, kSplitNames[part]), client, split == Split::val});
    }
  }
  evaluated.push_back({add_shard(design, division.external_test, kExternalTest), kServer, true});
  return evaluated;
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
  const WeightLayout layout(design.plan.networks.front().graph,
                            design.plan.networks.front().training.first_trained_stage);
  MethodRun run{.evaluated = add_evaluated_shards(design, division),
                .start = division.repeat,
                .key = repeat_key(context, division.repeat).with("train"),
                .evaluate_every = context.settings.integer("score_every"),
                .restart_optimiser = context.settings.flag("restart_optimiser")};
  for (const std::string& filter : options.filters) {
    run.train = add_training_shards(design, division, filter);
    const auto enrolled = std::ranges::count_if(
        run.train, [&](int shard) { return !design.plan.shards[shard].empty(); });
    for (const Protocol& protocol : options.protocols) {
      // No filter changes a model that is not trained.
      if (protocol.method == "initial" && filter != options.filters.front()) continue;
      check_protocol(context, protocol, layout, std::ssize(run.train), enrolled);
      check_sample_privacy(context, protocol, client_sizes(design.plan, run));
      run.protocol = protocol;
      design.plan.runs.push_back(run);
      design.places.push_back({index, filter});
    }
  }
}

}  // namespace

Design read_inputs(const Options& options, const RunContext& context) {
  Design design{.model = options.model};
  context.world.together([&] {
    design.checkpoint = checkpoint_at(options.weights, context.settings);
    take_graph_of(design.checkpoint, design.model);
  });
  require_weights_to_freeze(context, {&design.checkpoint, 1});
  design.plan.dataset = load_dataset(options.data, context);
  name_data(context, design.plan.dataset);
  name_starting_weights(context, {&design.checkpoint, 1});
  return design;
}

void lay_out_runs(Design& design, const Options& options, const RunContext& context) {
  GraphPlan& plan = design.plan;
  plan.reduction =
      context.settings.text("reduction") == "exact" ? Reduction::exact : Reduction::float32;
  design.model.classes = static_cast<int>(plan.dataset.classes.size());
  NetworkPlan& network = plan.networks.emplace_back(build_model(design.model), options.training,
                                                    read_cohort(context.settings));
  const Graph& graph = network.graph;
  design.model.input_size = graph.input_size();
  network.training.first_trained_stage = first_trained_stage(graph, options.trainable);
  context.world.together([&] {  // This refuses a checkpoint that does not fit the model.
    if (!design.checkpoint.empty()) starting_weights(graph, design.checkpoint, {});
  });

  context.phases.enter("grade");
  if (options.needs_quality) design.qualities = grade_images(plan.dataset, options.data, context);
  context.phases.enter("initialise");
  design.divisions = divide_images(plan.dataset, design.qualities, options, context);
  for (std::size_t index = 0; index < design.divisions.size(); ++index)
    add_runs(design, index, options, context);
}

}  // namespace fedbench::strategies
