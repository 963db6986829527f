// Small federations' outcomes in a checkpoint, whether they have finished or are paused.
#pragma once

#include <span>

#include "federation/pack.hpp"
#include "record/snapshot.hpp"

namespace fedbench {

/// Of the federations at these places in the plan.
Snapshot snapshot_of(std::span<const FederationOutcome> outcomes, const std::vector<int>& places);
/// Fills the places that the snapshot has.
void restore_outcomes(const Snapshot& state, const PackedPlan& plan,
                      std::span<FederationOutcome> outcomes);

}  // namespace fedbench
