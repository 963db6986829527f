#include "suites/ensemble/options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "suites/ensemble/rounds.hpp"
#include "suites/imaging/model_settings.hpp"
#include "suites/privacy_settings.hpp"
#include "suites/run_settings.hpp"
#include "suites/scale.hpp"

namespace fedbench::ensemble {
namespace {

constexpr int kMaxClients = 10'000;
constexpr int kMaxSynthetic = 1'000'000;

DataOptions read_data(const Settings& settings) {
  const std::string kind = settings.choice("partition", {"iid", "dirichlet", "by_source"});
  return {.partition = {.kind = parse_partition_kind(kind),
                        .clients = read_scaled(settings, "clients", 1, kMaxClients),
                        .alpha = settings.positive("dirichlet_alpha", 1e6),
                        .wanted_samples = settings.integer("min_client_size", 0)},
          .select_on_test = settings.choice("selection", {"val", "test"}) == "test",
          .validation_fraction = settings.positive("validation_fraction", 0.9),
          .test_fraction = settings.positive("data.test_fraction", 0.9),
          .max_train = settings.integer("data.max_train", 0),
          .max_test = settings.integer("data.max_test", 0),
          .synthetic_train = read_scaled(settings, "data.synthetic_train", 2, kMaxSynthetic),
          .synthetic_test = read_scaled(settings, "data.synthetic_test", 2, kMaxSynthetic)};
}

std::vector<ModelSpec> read_models(const RunContext& context) {
  const Settings& settings = context.settings;
  std::vector<ModelSpec> models;
  for (const std::string& name : settings.texts("models")) {
    const ModelSpec spec = read_model_spec(context, name);
    if (std::ranges::count(models, spec) > 0) {
      settings.refuse("models", fmt::format("names {} twice", spec.architecture));
    }
    models.push_back(spec);
  }
  if (models.empty()) settings.refuse("models", "must name at least one architecture");
  return models;
}

Resources read_resources(const RunContext& context) {
  const Settings& settings = context.settings;
  const std::size_t mebibytes = settings.integer("run.member_memory_mib", 0);
  return {.threads = context.threads,
          .jobs_per_gpu = read_jobs_per_gpu(settings),
          .member_bytes = mebibytes << 20,
          .scratch = context.scratch,
          .collectives = read_collectives(settings)};
}

}  // namespace

Options read_options(const RunContext& context) {
  const Settings& settings = context.settings;
  refuse_privacy(
      settings,
      "each hospital chooses on its own data which architectures the ensemble holds, and "
      "no noise on their weights hides that; the strategies suite has DP-FedAvg on images");
  TrainingOptions training = read_training(settings);
  training.precise_bn_batches = settings.integer("train.precise_bn", 0);
  return {.data = read_data(settings),
          .models = read_models(context),
          .weights = read_weights_path(settings),
          .needs_weights = settings.choice("model.without_weights", {"scratch", "skip"}) == "skip",
          .trainable = settings.text("model.trainable"),
          .training = training,
          .stopping = {.max_epochs = settings.integer("train.epochs", 1),
                       .patience = settings.integer("train.patience", 1)},
          .baselines = settings.flag("baselines"),
          .max_rounds = settings.integer("max_rounds", 1),
          .max_members = settings.integer("max_members", 0),
          .average = settings.choice("merge", {"vote", "average"}) == "average",
          .resources = read_resources(context),
          .deadline = Seconds(read_deadline_seconds(settings))};
}

std::size_t members_per_slot(const Options& options, int clients, const Settings& settings) {
  const std::size_t slots = clients * std::min(kKeptModels, options.models.size());
  const std::size_t share = options.max_members / slots;
  if (options.max_members > 0 && share == 0) {
    settings.refuse("max_members",
                    fmt::format("must be at least {}, one for each model that the {} hospitals "
                                "keep, or 0 for no limit",
                                slots, clients));
  }
  return share;
}

}  // namespace fedbench::ensemble
