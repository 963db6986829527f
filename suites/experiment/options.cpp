#include "suites/experiment/options.hpp"

#include "suites/averaging.hpp"
#include "suites/experiment/sweep.hpp"
#include "suites/imaging/image_data.hpp"
#include "suites/imaging/model_settings.hpp"
#include "suites/partition_settings.hpp"
#include "suites/reading_settings.hpp"

namespace fedbench::experiment {
namespace {

/// Where a default is auto, design.cpp settles it by the data.
void declare_recipe(Schema& schema) {
  declare_graph_training(schema, "0");
  declare_cohort(schema);
  declare_zero_counts(schema);
  schema["train.epochs"].range(0, 1e4).help += " 0 gives the mean client at least 20 steps.";
  Setting& rate = schema["train.learning_rate"];
  rate.usual = "0.0";
  rate.excludes_least = false;
  rate.help += " 0 follows the optimiser and the model.";
  schema["train.batch"].usual = "32";
  schema["model.dropout"].usual = "0.0";
  schema["model.size"].range(0).usual = "0";
  schema["model.size"].help += " 0 is the first image's, up to 224.";
  schema["model.weights"].help =
      "A safetensors file, a folder of them, imagenet once fetched, or none.";
  for (const char* key : {"model.stem", "model.channels"}) {
    schema[key].usual = "'auto'";
    schema[key].choices.emplace_back("auto");
  }
  schema.add({Setting("model.name", "'auto'",
                      "The architecture. auto is resnet18 for images, and mlp for a table.")});
  declare_model_file(schema);
}

void declare_division(Schema& schema) {
  declare_partition(schema, "auto", {"auto"});
  schema["partition"].help += " auto is by_source for data with sites, and else iid.";
  schema["data.max_train"].help = "The most samples that the clients get in all; 0 is no limit.";
  // clang-format off
  schema.add({
    Setting("clients", "5", "The hospitals.").range(1, 1e5).unless("partition", "by_source").unless("partition", "file"),
    Setting("validation_fraction", "0.15", "The share that a client holds out, unless the data has a val split.")
        .range(0, 0.9),
    Setting("test_fraction", "0.2", "The share that is tested on, unless the data has a test split.").positive(0.9),
    Setting("data.holdout_site", "''", "A site that is no client, and is tested on whole."),
    Setting("data.scaling", "'pooled'", "Whose training rows a table is standardised by.")
        .one_of({"pooled", "site", "none"}),
    Setting("data.test_scaling", "'site'", "pooled scales the whole test set as central does, as in FLamby.")
        .one_of({"site", "pooled"}).when("data.scaling", "site"),
    Setting("data.synthetic", "'xrays'", "Made-up grey images, ten shapes in colour, or a table of patients.")
        .one_of({"xrays", "shapes", "patients"}).with_data(false),
    Setting("data.synthetic_samples", "1000", "The synthetic samples.").range(20, 1e6).with_data(false)});
  // clang-format on
}

void declare_selection(Schema& schema) {
  const Setting::Condition has_usage{
      "the virtual clock, compression or secure aggregation", [](const Settings& settings, bool) {
        return settings.flag("system.clock") || settings.flag("secure_aggregation") ||
               settings.text("compression.method") != "none";
      }};
  // clang-format off
  schema.add({
    Setting("repeats", "1", "Repeat r takes seed + r for all but the test set.").range(1, 1000),
    Setting("score_every", "1", "The rounds between evaluations; 0 is at the end alone.").range(0),
    Setting("track_test", "false", "Also evaluate the test set along the way. Nothing is chosen by it."),
    Setting("specificity", "0.9", "The specificity at which sensitivity is reported.").positive(1),
    Setting("baseline", "''", "The method that the others are compared with; empty is fedavg, or the first."),
    Setting("select.metric", "'loss'", "What settings and rounds are chosen by, on validation data.")
        .one_of({"loss", "balanced_loss", "auc", "accuracy", "balanced_accuracy"}),
    Setting("select.round", "'best'", "Whose weights are tested and kept.").one_of({"best", "last"}),
    Setting("select.patience", "0", "Stop so many rounds after the best; 0 never stops early.")
        .range(0).when("select.round", "best"),
    Setting("select.settings", "['auto']", "The swept settings to choose among. The others are compared.")
        .distinct(),
    Setting("run.target_metric", "'balanced_accuracy'", "The validation score that the target is a value of.")
        .one_of({"balanced_accuracy", "accuracy", "auc"}).needs(has_usage).operational(),
    Setting("run.target_accuracy", "0.0", "The target score; 0 is the most that every run reaches.")
        .range(0, 1).needs(has_usage).operational(),
    Setting("run.keep_state", "true", "Keep what --resume needs to add rounds, where the schedule allows.")
        .operational(),
    Setting("run.state_memory_mib", "4096", "Each rank's memory for runs; those beyond it wait.")
        .range(0).operational()});
  // clang-format on
  schema.derivations.emplace_back([](Settings& settings) {
    if (settings.text("train.class_weights") == "balanced" &&
        settings.text("select.metric") == "loss" && !settings.is_given("select.metric")) {
      settings.apply_assignment("select.metric=balanced_loss", "train.class_weights");
    }
  });
}

}  // namespace

void declare_settings(Schema& schema) {
  declare_reading(schema, Reads::images_or_tables);
  declare_recipe(schema);
  declare_averaging(schema, "['fedavg']", "30", true);
  declare_division(schema);
  declare_selection(schema);
  declare_sweep(schema);
}

}  // namespace fedbench::experiment
