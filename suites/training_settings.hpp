// The settings `train.*` that both trainers have, and those of the batched trainer's networks.
#pragma once

#include <string>

#include "federation/trainers/mlp_cohort.hpp"
#include "runtime/study.hpp"

namespace fedbench {

/// The defaults, as TOML.
struct TrainingDefaults {
  std::string learning_rate;
  std::string batch;
  std::string epochs;
};

void declare_training(Schema& schema, const TrainingDefaults& usual);

Regulariser read_regulariser(const Settings& settings);
/// `rounds` is the key of the suite's number of rounds.
RateSchedule read_schedule(const Settings& settings, const std::string& rounds);

/// Declares those settings, and `model.hidden`.
void declare_mlp(Schema& schema, const std::string& hidden, const TrainingDefaults& usual);

/// Throws InputError for a network that is too large, or a precision other than fp32.
MlpPlan read_mlp(const Settings& settings, std::int64_t inputs);

}  // namespace fedbench
