// Every member's probabilities on the shards that it has been run on, so that none is computed
// twice. Every rank keeps the same cache, and so reaches the same decisions.
#pragma once

#include <map>
#include <set>
#include <span>
#include <vector>

#include "datasets/dataset_index.hpp"
#include "federation/ensemble/ensemble.hpp"
#include "federation/metrics/metrics.hpp"
#include "runtime/executor.hpp"

namespace fedbench {

/// A shard is a fixed list of images, such as one client's test split, and is known by its number.
/// Predictions go a shard at a time, so an image's batch never depends on who asked for it.
using Shards = std::vector<int>;

class PredictionCache {
 public:
  /// The executor's stream is for the votes.
  PredictionCache(const DatasetIndex& dataset, std::span<const SampleIndices> shards,
                  Executor& executor)
      : dataset_(dataset), shards_(shards), executor_(executor) {}

  /// The samples of those shards, one shard after another: the order of all rows below.
  [[nodiscard]] SampleIndices samples(const Shards& shards) const;
  /// The metrics of probabilities [samples, classes]. Any thread may call it.
  [[nodiscard]] Metrics metrics(std::span<const float> probabilities, const Shards& shards) const;

  void add(const MemberId& id, int shard, std::vector<float> probabilities);
  /// The ones among `shards` that the member has not been run on.
  [[nodiscard]] Shards missing(const MemberId& id, const Shards& shards) const;
  void keep_only(const std::set<MemberId>& wanted);
  void fields(Archive& archive);

  /// The ensemble's vote [samples, classes], which is NaN if it is empty.
  [[nodiscard]] std::vector<float> probabilities(const Ensemble& ensemble,
                                                 const Shards& shards) const;
  [[nodiscard]] Metrics metrics(const Ensemble& ensemble, const Shards& shards) const {
    return metrics(probabilities(ensemble, shards), shards);
  }

 private:
  const DatasetIndex& dataset_;
  std::span<const SampleIndices> shards_;
  Executor& executor_;
  std::map<MemberId, std::map<int, std::vector<float>>> scores_;
};

}  // namespace fedbench
