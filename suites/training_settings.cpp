#include "suites/training_settings.hpp"

#include "models/mlp.hpp"
#include "runtime/common_settings.hpp"

namespace fedbench {

void declare_training(Schema& schema, const TrainingDefaults& usual) {
  // clang-format off
  schema.add({
    Setting("train.optimiser", "'adam'", "A client's optimiser.").one_of({"adam", "sgd"}),
    Setting("train.learning_rate", usual.learning_rate, "The rate of the clients' optimiser.").positive(1e30),
    Setting("train.momentum", "0.9", "SGD's momentum.").range(0, 1).when("train.optimiser", "sgd"),
    Setting("train.batch", usual.batch, "The examples in one step.").range(1, 4096),
    Setting("train.epochs", usual.epochs, "A client's epochs in each round.").range(1, 1e4)});
  // clang-format on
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
  return {mlp_shape(inputs, settings.integers("model.hidden")), schedule};
}

}  // namespace fedbench
