// "Ensemble Federated Learning: an approach for collaborative pneumonia diagnosis": its three
// experiments, into the tables of tables.hpp.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/number_text.hpp"
#include "runtime/unused_settings.hpp"
#include "suites/deployment_settings.hpp"
#include "suites/ensemble/experiments.hpp"
#include "suites/ensemble/starting_point.hpp"
#include "suites/ensemble/summary.hpp"
#include "suites/ensemble/worst_case.hpp"
#include "suites/imaging/image_data.hpp"
#include "suites/imaging/model_settings.hpp"
#include "suites/partition_settings.hpp"
#include "suites/presets.hpp"

namespace fedbench::ensemble {
namespace {

using WeightFiles = std::vector<std::filesystem::path>;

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
    context.note("The rest are not used: data.max_train is {} and data.max_test {}.",
                 options.max_train, options.max_test);
  }
  if (std::ranges::count(dataset.samples, Split::test, &Sample::split) == 0) {
    context.note(
        "The data has no test split, so {:g}% of all its images are held out "
        "as one (data.test_fraction).",
        100 * options.test_fraction);
  }
  context.note(options.select_on_test
                   ? "Models are selected on each hospital's test images, as in the paper, so test "
                     "scores are optimistic (selection = \"test\")."
                   : fmt::format("Models are selected on {:g}% of each hospital's training images, "
                                 "held out (selection = \"val\").",
                                 100 * options.validation_fraction));
}

void name_sources(RunContext& context, const EnsemblePlan& plan, const Sites& sites) {
  std::vector<std::string> hospitals;
  for (const Site& site : sites.hospitals) {
    const Sample& sample = plan.dataset.samples[plan.shards[site.train.front()].front()];
    hospitals.push_back(fmt::format("{} is {}", site.client, sample.source));
  }
  context.note("Each hospital is one source: {}.", fmt::join(hospitals, ", "));
}

void describe_models(RunContext& context, const Options& options, const WeightFiles& weights) {
  std::vector<std::string> from_scratch;
  std::vector<std::string> pretrained;
  for (std::size_t model = 0; model < weights.size(); ++model) {
    (weights[model].empty() ? from_scratch : pretrained)
        .push_back(options.models[model].architecture);
  }
  if (!pretrained.empty()) {
    context.note("Started from checkpoints: {}.", fmt::join(pretrained, ", "));
  }
  if (!from_scratch.empty()) {
    context.note("Started from scratch: {}.", fmt::join(from_scratch, ", "));
  }
  if (const SystemModel system = read_system(context.settings); system.has_clock)
    context.note(clock_note(system));
  for (const std::string& sentence : describe_recipe(context.settings)) context.note(sentence);
  if (const int batches = options.training.precise_bn_batches; batches > 0) {
    context.note(
        "After each epoch, batch norm's statistics are measured again on up to {} "
        "batches of training images, not augmented.",
        batches);
  }
}

class EnsembleStudy final : public Study {
 public:
  explicit EnsembleStudy(RunContext& context)
      : context_(context), design_{read_options(context.settings)} {
    Options& options = design_.options;
    context.world.together(
        [&] { design_.checkpoints = find_checkpoints(options, context.settings); });
    const std::vector<std::string> left_out =
        leave_out_models_without_weights(options, design_.checkpoints);
    if (!left_out.empty()) {  // Here, so that a dry run says it too.
      context.note(
          "Left out, since model.weights has no checkpoint for them: {}. "
          "`fedbench list` names the weights that can be fetched.",
          fmt::join(left_out, ", "));
    }
    require_weights_to_freeze(context, design_.checkpoints);
    const DatasetIndex& dataset = design_.plan.dataset = load_dataset(context, options.data);
    if (std::ranges::count(dataset.samples, Split::test, &Sample::split) > 0) {
      refuse_if_changed(context, "data.test_fraction",
                        "data with no test split of its own, or data.split=none");
    }
    name_data(context, dataset);
    PartitionOptions& partition = options.data.partition;
    partition = read_partition(context, context.settings, context.settings.text("partition"),
                               dataset, partition.clients);
    name_starting_weights(context, design_.checkpoints);
  }

  void plan() override {
    const Settings& settings = context_.settings;
    EnsemblePlan& plan = design_.plan;
    design_.sites = divide_among_hospitals(plan, design_.options.data, {settings.seed()});
    design_.members_per_slot = members_per_slot(design_.options, plan.clients, settings);
    design_.system = read_system(settings, plan.clients);
    plan.models = build_models(design_.options, static_cast<int>(plan.dataset.classes.size()));
    plan.work = {settings.integer("train.epochs"), settings.integer("train.steps"),
                 settings.integer("train.batch")};
    plan.patience = settings.integer("train.patience");
    // A real run finds a checkpoint that does not fit when it makes the members.
    context_.world.together([&] {
      for (std::size_t model = 0; model < plan.models.size() && context_.is_dry_run; ++model) {
        if (design_.checkpoints[model].empty() || context_.world.rank() != 0) continue;
        starting_weights(plan.models[model].graph, design_.checkpoints[model], {});
      }
    });
  }

  [[nodiscard]] std::vector<std::string> dry_run_notes() const override {
    const EnsemblePlan& plan = design_.plan;
    std::vector<std::string> notes{
        fmt::format("{} hospitals have {:.0f} training and {:.0f} test images of {} classes.",
                    plan.clients, plan.images_in(design_.sites.all.train),
                    plan.images_in(design_.sites.all.test), plan.dataset.classes.size()),
        fmt::format("At worst, every job runs {} {}, and all {} rounds are run.",
                    plan.work.steps > 0 ? plan.work.steps : plan.work.epochs,
                    plan.work.steps > 0 ? "steps" : "epochs", design_.options.max_rounds)};
    if (design_.options.max_rounds == 1) return notes;
    notes.push_back(fmt::format(
        "From round 2, each hospital trains up to {} members, taken to be the costliest.",
        count_text(WorstCase::growth_of(design_).end()[-2].members)));
    return notes;
  }

  std::unique_ptr<Algorithm> make_algorithm(Executor& executor) override {
    if (executor.dry()) return std::make_unique<WorstCase>(design_, executor);
    auto experiments = std::make_unique<Experiments>(design_, context_, executor);
    experiments->writer().write_hospitals();
    experiments->writer().write_patients();
    experiments->writer().write_architectures(design_.checkpoints);
    return experiments;
  }

  void describe() override {
    const DataOptions& data = design_.options.data;
    describe_data(context_, design_.plan, data);
    if (data.partition.kind == PartitionKind::by_source)
      name_sources(context_, design_.plan, design_.sites);
    describe_models(context_, design_.options, design_.checkpoints);
  }

 private:
  RunContext& context_;
  Design design_;
};

const Registry<Suite> kSuite(
    {.name = "ensemble",
     .summary = "Hospitals train eight CNNs each, and the best two of each vote",
     .paper = "Ensemble Federated Learning: an approach for collaborative pneumonia diagnosis",
     .declare = declare_settings,
     .presets = embedded_presets("ensemble"),
     .make = make_study<EnsembleStudy>,
     .summarise = summarise});

}  // namespace
}  // namespace fedbench::ensemble
