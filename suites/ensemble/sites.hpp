// The study's data, and its division among the hospitals.
#pragma once

#include <vector>

#include "federation/ensemble/member_trainer.hpp"
#include "suites/ensemble/options.hpp"

namespace fedbench::ensemble {

/// The images of one hospital, or of all together.
struct Site {
  int client = kServer;
  Shards train;
  Shards selection;  ///< It is `test` where models are selected on that.
  Shards test;

  [[nodiscard]] bool holds_out() const { return selection != test; }
};

struct Sites {
  std::vector<Site> hospitals;
  Site all;
};

/// Rank 0 scans the data, or makes up phantoms, and every rank gets the dataset index.
DatasetIndex load_dataset(const RunContext& context, const DataOptions& options);

/// Fills the plan's shards and clients from its dataset index. Throws InputError if some hospital
/// would be left without images to train, select or test on.
Sites divide_among_hospitals(EnsemblePlan& plan, const DataOptions& options, RandomKey key);

}  // namespace fedbench::ensemble
