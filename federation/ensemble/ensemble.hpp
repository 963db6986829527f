// A vote of networks by weighted mean probability. An ensemble of ensembles is flattened into one.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "federation/ensemble/member_store.hpp"
#include "kernels/device.hpp"
#include "record/snapshot.hpp"

namespace fedbench {

/// One network's weights, wherever they are held.
struct Member {
  MemberId id;
  int model = 0;  ///< An index into the federation's list of models.
};

struct Voter {
  Member member;
  double weight = 1;
};

/// The weights sum to 1. An empty ensemble stands for a model that has diverged.
using Ensemble = std::vector<Voter>;

/// Gives each part that is not empty an equal say. A member of several parts is listed once.
Ensemble mix(std::span<const Ensemble> parts);

/// The `limit` members of lowest loss, in their order and equally weighted; with a limit of 0, all,
/// in their old proportions. Either way a member whose loss is not finite is dropped.
Ensemble trim(const Ensemble& ensemble, std::span<const double> losses, std::size_t limit);

/// The weighted sum of the members' probabilities, which lie one member after another in
/// `probabilities`. Every back end gives the same bits.
std::vector<float> vote(const Ensemble& ensemble, std::span<const float> probabilities,
                        Stream& stream);

/// The arrays NAME/size, NAME/member, NAME/model and NAME/vote.
void ensemble_fields(Archive& archive, const std::string& name, Ensemble& ensemble);

}  // namespace fedbench
