// The study's settings, checked.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "datasets/partition/distributor.hpp"
#include "datasets/partition/partition.hpp"
#include "federation/round_loop.hpp"
#include "suites/suite.hpp"

namespace fedbench::strategies {

/// One way to divide the data among the clients.
struct Recipe {
  std::string name;  ///< "hd" or "qd", or the partition's.
  /// Empty for a partition. The bases are empty too where they are left to default_bases.
  DistributorOptions distributor;
};

struct DataOptions {
  std::optional<PartitionOptions> partition;  ///< Nothing for the distributor.
  std::vector<Recipe> recipes;
  bool named_bases = false;
  double validation_fraction = 0;
  double test_fraction = 0;
  double outsider_fraction = 0;
  int max_train = 0;
  int max_outsiders = 0;
  int synthetic_images = 0;
  bool synthetic_shapes = false;  ///< In place of fundus images.
  bool trust_manifest = true;     ///< On quality.
  QualityMix graded_mix;          ///< Where the thresholds on a quality score lie.
};

/// A method with a value for each of its hyperparameters.
struct Variant {
  const Method* method = nullptr;
  Hyperparameters hyperparameters;
};

struct Options {
  DataOptions data;
  std::vector<Variant> variants;
  std::vector<std::string> filters;
  int repeats = 1;
  /// What all runs share: all but the method, the shards, the start and the key.
  MethodRun common;
  ModelSpec model;      ///< Its classes are yet to be set.
  std::string weights;  ///< A checkpoint or a folder of them, or empty to start from scratch.
  std::string trainable;
  TrainingOptions training;
  float scaffold_rate = 0;  ///< As MethodRun::sgd_rate.
  Reduction reduction = Reduction::exact;
  RoundResources resources;
  Seconds deadline{};

  [[nodiscard]] bool needs_quality() const;
};

/// Throws InputError, naming the setting.
Options read_options(const RunContext& context);

/// The checks that must wait until the data has settled the number of clients.
void check_clients(const Options& options, int clients, const Settings& settings);

}  // namespace fedbench::strategies
