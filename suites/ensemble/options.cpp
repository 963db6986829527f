#include "suites/ensemble/options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "suites/deployment_settings.hpp"
#include "suites/ensemble/rounds.hpp"
#include "suites/imaging/model_settings.hpp"
#include "suites/partition_settings.hpp"
#include "suites/privacy_settings.hpp"
#include "suites/scale.hpp"
#include "suites/target.hpp"
#include "suites/training_settings.hpp"

namespace fedbench::ensemble {
namespace {

DataOptions read_data(const Settings& settings) {
  return {.partition = {.clients = read_scaled(settings, "clients")},
          .select_on_test = settings.text("selection") == "test",
          .validation_fraction = settings.real("validation_fraction"),
          .test_fraction = settings.real("data.test_fraction"),
          .max_train = settings.integer("data.max_train"),
          .max_test = settings.integer("data.max_test"),
          .synthetic_train = read_scaled(settings, "data.synthetic_train"),
          .synthetic_test = read_scaled(settings, "data.synthetic_test")};
}

std::vector<ModelSpec> read_models(const Settings& settings) {
  std::vector<ModelSpec> models;
  for (const std::string& name : settings.texts("models")) {
    const ModelSpec spec = read_model_spec(settings, name);
    if (std::ranges::count(models, spec.architecture, &ModelSpec::architecture) > 0)
      settings.refuse("models", fmt::format("names {} twice", spec.architecture));
    models.push_back(spec);
  }
  if (models.empty()) settings.refuse("models", "must name at least one architecture");
  return models;
}

}  // namespace

void declare_settings(Schema& schema) {
  declare_imaging(schema, "20");
  declare_privacy(schema);
  for (auto& [key, setting] : schema.settings) {
    if (key.starts_with("privacy.")) setting.help = "The ensemble has no DP, and refuses a change.";
  }
  declare_clock(schema);
  declare_target(schema, "global_ensemble", "0.8");
  schema["train.epochs"].range(1).help = "The most epochs of a network in one round.";
  declare_partition(schema, "iid");
  // clang-format off
  schema.add({
    Setting("clients", "5", "The hospitals.").range(1, 1e4)
        .unless("partition", "by_source").unless("partition", "file"),
    Setting("selection", "'val'", "Where models are selected; test is the paper's, and optimistic.")
        .one_of({"val", "test"}),
    Setting("validation_fraction", "0.15", "The share of its images that a hospital holds out.")
        .positive(0.9).when("selection", "val"),
    Setting("models", "['densenet169', 'mobilenetv2', 'xception', 'inceptionv3', 'resnet50', 'vgg16', "
                      "'densenet121', 'resnet152v2']", "The architectures that each hospital trains, as names or model files.").held(),
    Setting("baselines", "true", "Also train each architecture centrally: the paper's experiment 1."),
    Setting("max_rounds", "10", "It stops sooner once no hospital keeps a new model.").range(1),
    Setting("max_members", "30", "The most networks in the global ensemble; 0 is no limit.").range(0),
    Setting("merge", "'vote'", "average makes one network of each architecture's members.")
        .one_of({"vote", "average"}),
    Setting("data.test_fraction", "0.2", "The share held out of data that has no test split.")
        .positive(0.9),
    Setting("data.max_test", "0", "The most test images; 0 is no limit.").range(0),
    Setting("data.synthetic_train", "5232", "The phantoms to train on.").range(2, 1e6).with_data(false),
    Setting("data.synthetic_test", "624", "The phantoms to test on.").range(2, 1e6).with_data(false),
    Setting("model.without_weights", "'scratch'", "What becomes of a model that has no checkpoint.")
        .one_of({"scratch", "skip"}).unless("model.weights", "none"),
    Setting("train.patience", "3", "Stop after so many epochs without a lower loss.").range(1),
    Setting("train.precise_bn", "0", "Batches that measure batch norm's statistics after each epoch.")
        .range(0),
    Setting("run.member_memory_mib", "8192", "Each rank's memory for members; the rest go to --scratch.")
        .range(0).operational()});
  // clang-format on
}

Options read_options(const Settings& settings) {
  refuse_privacy(
      settings,
      "each hospital chooses on its own data which architectures the ensemble holds, and "
      "no noise on their weights hides that; the strategies suite has DP-FedAvg on images");
  TrainingOptions training = read_training(settings);
  training.precise_bn_batches = settings.integer("train.precise_bn");
  return {.data = read_data(settings),
          .models = read_models(settings),
          .weights = read_weights_path(settings),
          .needs_weights = settings.text("model.without_weights") == "skip",
          .trainable = settings.text("model.trainable"),
          .training = training,
          .baselines = settings.flag("baselines"),
          .max_rounds = settings.integer("max_rounds"),
          .schedule = read_schedule(settings, "max_rounds"),
          .max_members = settings.integer("max_members"),
          .average = settings.text("merge") == "average",
          .member_bytes = std::size_t{1U << 20} * settings.integer("run.member_memory_mib")};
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
