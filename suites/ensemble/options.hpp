// The study's settings, checked.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "datasets/partition/partition.hpp"
#include "federation/ensemble/member_trainer.hpp"
#include "runtime/study.hpp"

namespace fedbench::ensemble {

struct DataOptions {
  PartitionOptions partition;  ///< Only `clients` is set until the data is read.
  bool select_on_test = false;
  double validation_fraction = 0;
  double test_fraction = 0;
  int max_train = 0;
  int max_test = 0;
  int synthetic_train = 0;
  int synthetic_test = 0;
};

struct Options {
  DataOptions data;
  std::vector<ModelSpec> models;  ///< Their classes are yet to be set.
  std::string weights;            ///< A folder, or empty to start from scratch.
  bool needs_weights = false;     ///< A model with no checkpoint in that folder is left out.
  std::string trainable;
  TrainingOptions training;
  bool baselines = true;
  int max_rounds = 1;
  RateSchedule schedule;
  int max_members = 0;
  bool average = false;
  std::size_t member_bytes = 0;
};

void declare_settings(Schema& schema);

/// Throws InputError, naming the setting.
Options read_options(const Settings& settings);

/// The members that one kept model may have, or 0 for any number. Throws InputError if max_members
/// leaves a slot none.
std::size_t members_per_slot(const Options& options, int clients, const Settings& settings);

}  // namespace fedbench::ensemble
