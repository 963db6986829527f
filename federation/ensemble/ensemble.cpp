#include "federation/ensemble/ensemble.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace fedbench {
namespace {

Ensemble normalised(Ensemble ensemble) {
  double total = 0;
  for (const Voter& voter : ensemble) total += voter.weight;
  for (Voter& voter : ensemble) voter.weight /= total;
  return ensemble;
}

}  // namespace

Ensemble mix(std::span<const Ensemble> parts) {
  Ensemble mixed;
  std::map<MemberId, std::size_t> places;
  for (const Ensemble& part : parts) {
    for (const Voter& voter : part) {
      const auto [place, is_new] = places.try_emplace(voter.member.id, mixed.size());
      if (is_new) mixed.push_back({voter.member, 0});
      mixed[place->second].weight += voter.weight;
    }
  }
  return normalised(mixed);
}

Ensemble trim(const Ensemble& ensemble, std::span<const double> losses, std::size_t limit) {
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < ensemble.size(); ++place) {
    if (std::isfinite(losses[place])) places.push_back(place);
  }
  if (limit > 0 && places.size() > limit) {
    std::ranges::stable_sort(places, {}, [&](std::size_t place) { return losses[place]; });
    places.resize(limit);
    std::ranges::sort(places);
  }
  Ensemble kept;
  for (const std::size_t place : places) {
    kept.push_back({ensemble[place].member, limit > 0 ? 1 : ensemble[place].weight});
  }
  return normalised(kept);
}

std::vector<float> vote(const Ensemble& ensemble, std::span<const float> probabilities,
                        Stream& stream) {
  std::vector<double> weights(ensemble.size());
  std::ranges::transform(ensemble, weights.begin(), &Voter::weight);
  const std::size_t count = probabilities.size() / ensemble.size();
  const Buffer x = to_device(stream, probabilities);
  const Buffer device_weights = to_device<double>(stream, weights);
  const Buffer y = stream.device().allocate(count * sizeof(float));
  stream.run(op::Vote{.members = static_cast<int>(ensemble.size()),
                      .count = static_cast<std::int64_t>(count),
                      .x = x.as<float>(),
                      .weights = device_weights.as<double>(),
                      .y = y.as<float>()});
  return to_host(stream, y.as<float>(), count);
}

void ensemble_fields(Archive& archive, const std::string& name, Ensemble& ensemble) {
  archive.size(name + "/size", ensemble);
  for (auto& [member, weight] : ensemble) {
    archive.line(name + "/member", member.id);
    archive.int32(name + "/model", member.model);
    archive.real(name + "/vote", weight);
  }
}

}  // namespace fedbench
