#include "suites/ensemble/study.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string>
#include <vector>

#include "suites/ensemble/experiments.hpp"
#include "suites/ensemble/forecast.hpp"
#include "suites/ensemble/starting_point.hpp"
#include "suites/imaging/image_data.hpp"
#include "suites/imaging/model_settings.hpp"

namespace fedbench::ensemble {
namespace {

using WeightFiles = std::vector<std::filesystem::path>;

constexpr const char* kStanding = "standing";

void describe_data(RunContext& context, const EnsemblePlan& plan, const DataOptions& options) {
  const DatasetIndex& dataset = plan.dataset;
  std::size_t used = 0;
  for (const SampleIndices& shard : plan.shards) used += shard.size();
  std::vector<int> sizes;
  sizes.reserve(plan.models.size());
  for (const FederatedModel& model : plan.models) sizes.push_back(model.spec.input_size);
  note_size(context, sizes, used, dataset.samples.size());
  context.progress.say(fmt::format("{}: {} classes at {} hospitals", context.record.data,
                                   dataset.classes.size(), plan.clients));
  if (used < dataset.samples.size()) {
    context.note(fmt::format("The rest are not used: data.max_train is {} and data.max_test {}.",
                             options.max_train, options.max_test));
  }
  if (std::ranges::count(dataset.samples, Split::test, &Sample::split) == 0) {
    context.note(
        fmt::format("The data has no test split, so {:g}% of all its images are held out "
                    "as one (data.test_fraction).",
                    100 * options.test_fraction));
  }
  context.note(options.select_on_test
                   ? "Models are selected on each hospital's test images, as in the paper, so test "
                     "scores are optimistic (selection = \"test\")."
                   : fmt::format("Models are selected on {:g}% of each hospital's training images, "
                                 "held out (selection = \"val\").",
                                 100 * options.validation_fraction));
}

void check_settings(const RunContext& context, const Options& options,
                    const DatasetIndex& dataset) {
  std::vector<Dependence> all = image_dependences(context);
  all.push_back({{"validation_fraction"}, !options.data.select_on_test, "selection=val"});
  all.push_back({{"model.without_weights"}, !options.weights.empty(), "model.weights"});
  all.push_back({{"data.test_fraction"},
                 std::ranges::count(dataset.samples, Split::test, &Sample::split) == 0,
                 "data with no test split of its own, or data.split=none"});
  refuse_idle_settings(context, all, {"global_ensemble"});
}

void name_sources(RunContext& context, const EnsemblePlan& plan, const Sites& sites) {
  std::vector<std::string> hospitals;
  for (const Site& site : sites.hospitals) {
    const Sample& sample = plan.dataset.samples[plan.shards[site.train.front()].front()];
    hospitals.push_back(fmt::format("{} is {}", site.client, sample.source));
  }
  context.note(fmt::format("Each hospital is one source: {}.", fmt::join(hospitals, ", ")));
}

void describe_models(RunContext& context, const Options& options, const WeightFiles& weights) {
  std::vector<std::string> from_scratch;
  std::vector<std::string> pretrained;
  for (std::size_t model = 0; model < weights.size(); ++model) {
    (weights[model].empty() ? from_scratch : pretrained)
        .push_back(options.models[model].architecture);
  }
  if (!pretrained.empty()) {
    context.note(fmt::format("Started from checkpoints: {}.", fmt::join(pretrained, ", ")));
  }
  if (!from_scratch.empty()) {
    context.note(fmt::format("Started from scratch: {}.", fmt::join(from_scratch, ", ")));
  }
  for (const std::string& sentence : describe_recipe(context.settings)) context.note(sentence);
  if (const int batches = options.training.precise_bn_batches; batches > 0) {
    context.note(
        fmt::format("After each epoch, batch norm's statistics are measured again on up to {} "
                    "batches of training images, not augmented.",
                    batches));
  }
}

std::string describe_ending(const Conclusion& conclusion) {
  if (conclusion.ending == Ending::diverged) {
    return fmt::format("The global ensemble diverged in round {}, so there are no final weights.",
                       conclusion.rounds);
  }
  return fmt::format("Stopped after round {}: {}.", conclusion.rounds,
                     conclusion.ending == Ending::no_change ? "no hospital changed its models"
                                                            : "max_rounds was reached");
}

}  // namespace

void run(RunContext& context) {
  PhaseLog& phases = context.phases;
  phases.enter("scan");
  const RandomKey key{context.seed};
  Options options = read_options(context);
  context.world.set_deadline(options.deadline);
  WeightFiles weights;
  context.world.together([&] { weights = find_checkpoints(options); });
  const std::vector<std::string> left_out = leave_out_models_without_weights(options, weights);
  if (!left_out.empty()) {  // Here, so that a dry run says it too.
    context.note(
        fmt::format("Left out, since model.weights has no checkpoint for them: {}. "
                    "`fedbench list` names the weights that can be fetched.",
                    fmt::join(left_out, ", ")));
  }

  EnsemblePlan plan{.dataset = load_dataset(context, options.data),
                    .stopping = options.stopping,
                    .stream_options = context.stream_options};
  check_settings(context, options, plan.dataset);
  require_weights_to_freeze(context, weights);
  name_data(context, plan.dataset);
  name_starting_weights(context, weights);
  context.accept_inputs();
  const Sites sites = divide_among_hospitals(plan, options.data, key);
  const std::size_t share = members_per_slot(options, plan.clients, context.settings);
  phases.enter("initialise");
  plan.models = build_models(options, static_cast<int>(plan.dataset.classes.size()));
  if (!go_ahead(context, options, plan, sites, weights)) return;

  MemberTrainer federation(plan, options.resources, context.world, context.device, phases,
                           context.checkpoints);
  ResultsWriter writer(context.record, plan, sites, federation.scores(),
                       context.settings.flag("record.names"));
  const std::vector<Member> starts = federation.create([&](int model) {
    return starting_weights(plan.models[model].graph, weights[model],
                            key.with("start").with(plan.models[model].spec.architecture));
  });
  Experiments experiments({context, options, sites, share, federation, writer}, starts);
  RoundState standing;
  if (context.checkpoints.resumes()) {
    federation.restore_state();
    standing = state_from(context.checkpoints.load(kStanding));
  } else {
    federation.load_images(experiments.first_jobs());
  }

  phases.enter("save");
  describe_data(context, plan, options.data);
  if (options.data.partition.kind == PartitionKind::by_source) name_sources(context, plan, sites);
  describe_models(context, options, weights);
  context.note(federation.description());
  writer.write_hospitals();
  writer.write_patients();
  writer.write_architectures(weights);
  context.checkpoints.on_save([&] {
    federation.save_state();
    if (context.world.rank() == 0) context.checkpoints.put(kStanding, snapshot_of(standing));
  });
  context.begin();

  phases.enter_round(standing.round);
  const Conclusion conclusion = run_rounds(experiments, options.max_rounds, standing);
  experiments.conclude(conclusion);
  context.note(describe_ending(conclusion));
}

}  // namespace fedbench::ensemble
