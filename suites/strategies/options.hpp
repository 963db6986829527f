// The study's settings, checked.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "datasets/partition/distributor.hpp"
#include "datasets/partition/partition.hpp"
#include "federation/trainers/graph_plan.hpp"
#include "runtime/study.hpp"

namespace fedbench::strategies {

/// One way to divide the data among the clients.
struct Recipe {
  std::string name;  ///< "hd" or "qd", or the partition's.
  /// Empty for a partition. The bases are empty too where they are left to default_bases.
  DistributorOptions distributor;
};

struct DataOptions {
  /// Nothing for the distributor. It is set once the data is read.
  std::optional<PartitionOptions> partition;
  std::vector<Recipe> recipes;
  bool named_bases = false;
  double validation_fraction = 0;
  double test_fraction = 0;
  double outsider_fraction = 0;
  int max_train = 0;
  int max_outsiders = 0;
  int synthetic_images = 0;
  bool synthetic_shapes = false;  ///< Whether shapes replace the synthetic fundus images.
  bool trust_manifest = true;     ///< Whether to use the manifest's quality grades.
  QualityMix graded_mix;          ///< Where the thresholds on a quality score lie.
};

struct Options {
  DataOptions data;
  std::vector<Protocol> protocols;
  std::vector<std::string> filters;
  int repeats = 1;
  ModelSpec model;      ///< Its classes are yet to be set.
  std::string weights;  ///< A checkpoint or a folder of them, or empty to start from scratch.
  std::string trainable;
  TrainingOptions training;
  bool needs_quality = false;
};

void declare_settings(Schema& schema);

/// Throws InputError, naming the setting.
Options read_options(const Settings& settings);

/// Refuses a study that is too large, once the data has settled the number of clients.
void check_size(const Options& options, int clients);

}  // namespace fedbench::strategies
