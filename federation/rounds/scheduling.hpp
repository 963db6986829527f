// Which jobs the round loop makes, and when: what a run and its rehearsal share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <span>
#include <vector>

#include "federation/rounds/run_entry.hpp"

namespace fedbench {

/// Of the run that has most.
int clients_of(const RoundPlan& plan);
/// `state_bytes` is what all runs together would hold on a rank.
int worker_count(const RoundPlan& plan, const RoundResources& resources, const DeviceInfo& device,
                 int ranks_on_device, std::size_t state_bytes);

/// Its cost is the site's images, once for each epoch.
JobCost training_place(const RunEntry& entry, int site);

/// Calls `each(place in MethodRun::scored, model)` for the scores that the report is to have.
void for_each_score(const RunEntry& entry, const std::function<void(int, int)>& each);
/// A job scores each, so that many ranks and workers can share a shard. Pieces are whole batches,
/// so an image has the same batch as in one job.
std::vector<std::span<const std::int32_t>> scoring_pieces(const RoundPlan& plan,
                                                          const ScoredShard& scored);

std::size_t bytes_of(const std::list<RunEntry>& entries, int ranks);
/// Waiting runs start in order, as many as fit `state_bytes`, and one is always under way.
std::list<RunEntry>::const_iterator first_that_waits(const std::list<RunEntry>& active,
                                                     const std::list<RunEntry>& waiting,
                                                     std::size_t state_bytes, int ranks);

}  // namespace fedbench
