#include "suites/training_settings.hpp"

#include <fmt/format.h>

#include "models/mlp.hpp"
#include "runtime/common_settings.hpp"

namespace fedbench {

void declare_training(Schema& schema, const TrainingDefaults& usual) {
  const Setting::Condition counts_epochs{"train.steps=0", [](const Settings& settings, bool) {
                                           return settings.integer("train.steps") == 0;
                                         }};
  // clang-format off
  schema.add({
    Setting("train.optimiser", "'adam'", "A client's optimiser.").one_of({"adam", "adamw", "sgd"}),
    Setting("train.learning_rate", usual.learning_rate, "The rate of the clients' optimiser.").positive(1e30),
    Setting("train.momentum", "0.9", "SGD's momentum.").range(0, 1).when("train.optimiser", "sgd"),
    Setting("train.batch", usual.batch, "The examples in one step.").range(1, 4096),
    Setting("train.epochs", usual.epochs, "A client's epochs in each round.").range(1, 1e4)
        .needs(counts_epochs),
    Setting("train.steps", "0", "A client's steps in each round; 0 leaves it to train.epochs.").range(0, 1e9),
    Setting("train.weight_decay", "0.0", "As in PyTorch, on every weight. Under adamw the default is 0.01.")
        .range(0, 1e3),
    Setting("train.clip_norm", "0.0", "The greatest L2 norm of a step's gradient; 0 is no limit.").range(0, 1e30),
    Setting("train.schedule", "'constant'", "How the clients' rate falls over the rounds.")
        .one_of({"constant", "step", "cosine"}),
    Setting("train.milestones", "[]", "The rounds after which the rate steps down.")
        .whole(1).distinct().when("train.schedule", "step"),
    Setting("train.gamma", "0.1", "What the rate is multiplied by at each milestone.")
        .positive(1).when("train.schedule", "step")});
  // clang-format on
  schema.derivations.emplace_back([](Settings& settings) {
    if (settings.is_given("train.optimiser") && settings.text("train.optimiser") == "adamw" &&
        !settings.is_given("train.weight_decay") && settings.real("train.weight_decay") == 0) {
      settings.apply_assignment("train.weight_decay=0.01", "train.optimiser");
    }
  });
}

Regulariser read_regulariser(const Settings& settings) {
  return {static_cast<float>(settings.real("train.weight_decay")),
          settings.text("train.optimiser") == "adamw",
          static_cast<float>(settings.real("train.clip_norm"))};
}

RateSchedule read_schedule(const Settings& settings, const std::string& rounds) {
  if (settings.text("train.schedule") != "step")
    return {.cosine = settings.text("train.schedule") == "cosine"};
  if (settings.integers("train.milestones").empty()) {
    settings.refuse("train.schedule", fmt::format("needs train.milestones, such as {}",
                                                  (settings.integer(rounds) + 1) / 2));
  }
  return {false, settings.integers("train.milestones"), settings.real("train.gamma")};
}

void declare_mlp(Schema& schema, const std::string& hidden, const TrainingDefaults& usual) {
  declare_training(schema, usual);
  schema["train.batch"].range(1, kMaxMlpBatch);
  schema.add(
      {Setting("model.hidden", hidden, "The hidden layers' widths; [] is logistic regression.")
           .whole(1)});
}

MlpPlan read_mlp(const Settings& settings, std::int64_t inputs) {
  if (precision_of(settings, DeviceKind::cpu) != Precision::fp32) {
    settings.refuse("precision", "must be fp32: the batched trainer has no other");
  }
  MlpSchedule schedule{.batch = settings.integer("train.batch"),
                       .learning_rate = static_cast<float>(settings.real("train.learning_rate")),
                       .sgd = settings.text("train.optimiser") == "sgd",
                       .momentum = static_cast<float>(settings.real("train.momentum"))};
  if (settings.has("train.epsilon"))
    schedule.epsilon = static_cast<float>(settings.real("train.epsilon"));
  check_mlp_schedule(schedule);
  return {mlp_shape(inputs, settings.integers("model.hidden")), schedule,
          read_regulariser(settings)};
}

}  // namespace fedbench
