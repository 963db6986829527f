#include "federation/ensemble/prediction_cache.hpp"

#include <limits>
#include <utility>

namespace fedbench {

SampleIndices PredictionCache::samples(const Shards& shards) const {
  SampleIndices joined;
  for (const int shard : shards) {
    joined.insert(joined.end(), shards_[shard].begin(), shards_[shard].end());
  }
  return joined;
}

Metrics PredictionCache::metrics(std::span<const float> probabilities, const Shards& shards) const {
  std::vector<std::int32_t> labels = samples(shards);
  for (std::int32_t& sample : labels) sample = dataset_.samples[sample].label;
  return measure({labels, probabilities, static_cast<int>(dataset_.classes.size())});
}

void PredictionCache::add(const MemberId& id, int shard, std::vector<float> probabilities) {
  scores_[id][shard] = std::move(probabilities);
}

Shards PredictionCache::missing(const MemberId& id, const Shards& shards) const {
  Shards left = shards;
  if (const auto known = scores_.find(id); known != scores_.end()) {
    std::erase_if(left, [&](int shard) { return known->second.contains(shard); });
  }
  return left;
}

void PredictionCache::keep_only(const std::set<MemberId>& wanted) {
  std::erase_if(scores_, [&](const auto& item) { return !wanted.contains(item.first); });
}

void PredictionCache::fields(Archive& archive) {
  std::vector<std::pair<MemberId, int>> keys;
  for (const auto& [id, by_shard] : scores_) {
    for (const auto& [shard, probabilities] : by_shard) keys.emplace_back(id, shard);
  }
  archive.size_as("scores/shard", keys);
  for (auto& [id, shard] : keys) {
    archive.line("scores/member", id);
    archive.int32("scores/shard", shard);
    if (shard < 0 || shard >= std::ssize(shards_)) Snapshot::refuse("scores/shard");
    archive.values("scores/probabilities", scores_[id][shard],
                   shards_[shard].size() * dataset_.classes.size());
  }
}

std::vector<float> PredictionCache::probabilities(const Ensemble& ensemble,
                                                  const Shards& shards) const {
  std::vector<float> joined;
  if (ensemble.empty()) {
    joined.assign(samples(shards).size() * dataset_.classes.size(),
                  std::numeric_limits<float>::quiet_NaN());
    return joined;
  }
  for (const Voter& voter : ensemble) {
    for (const int shard : shards) {
      const std::vector<float>& part = scores_.at(voter.member.id).at(shard);
      joined.insert(joined.end(), part.begin(), part.end());
    }
  }
  return ensemble.size() == 1 ? joined : vote(ensemble, joined, executor_.stream());
}

}  // namespace fedbench
