#include "federation/trainers/job_samples.hpp"

namespace fedbench {

JobSamples samples_for(std::span<const ShardPart> parts, const GraphPlan& plan,
                       const NetworkJobs& jobs, int size, Stream& stream) {
  JobSamples found;
  if (plan.table.values.empty()) {
    const CachedImages& cached = jobs.images(size);
    found.images = cached.images();
    for (const ShardPart& part : parts)
      std::ranges::copy(cached.rows_of(part.samples), std::back_inserter(found.rows));
    return found;
  }
  std::vector<float> scaled;
  std::vector<std::int32_t> labels;
  for (const auto& [shard, samples] : parts) {
    const std::vector<int>& scalings = plan.table.scalings_of_shard[shard];
    for (auto place = samples.data() - plan.shards[shard].data();
         const std::size_t sample : samples) {
      const std::vector<ColumnScaling>& columns =
          plan.table.scalings[scalings[scalings.size() > 1 ? place++ : 0]];
      const double* value = &plan.table.values[sample * columns.size()];
      for (const ColumnScaling& column : columns) scaled.push_back(column.apply(*value++));
      found.rows.push_back(static_cast<std::int32_t>(labels.size()));
      labels.push_back(plan.dataset.samples[sample].label);
    }
  }
  found.images = upload_rows(stream, scaled, labels);
  return found;
}

}  // namespace fedbench
