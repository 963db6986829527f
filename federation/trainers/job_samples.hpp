// The images or table rows that one job of the graph trainer reads, in device memory.
#pragma once

#include "federation/trainers/graph_plan.hpp"

namespace fedbench {

/// A span within one of the plan's shards.
struct ShardPart {
  int shard;
  std::span<const std::int32_t> samples;
};

struct JobSamples {
  DeviceImages images;
  std::vector<std::int32_t> rows;  ///< Where the parts' samples lie in `images`, in order.
};

/// Images are in the cache of `jobs`, at `size`. A table's rows are scaled and uploaded now, since
/// their scaling differs from shard to shard.
JobSamples samples_for(std::span<const ShardPart> parts, const GraphPlan& plan,
                       const NetworkJobs& jobs, int size, Stream& stream);

}  // namespace fedbench
