// The streaming trainer's state in a checkpoint. A batch has one file for what all ranks know, and
// one from each rank for its sums and its clients' rows.
#include <fmt/format.h>

#include <algorithm>

#include "federation/trainers/streaming_trainer.hpp"

namespace fedbench {
namespace {

std::string batch_file(const Batch& batch) {
  return batch.index == 0 ? "streaming" : fmt::format("streaming{}", batch.index);
}

}  // namespace

void StreamingTrainer::model_fields(Archive& archive, Batch& batch) {
  int rounds_done = batch.round - 1;
  archive.int64("rounds", rounds_done);
  if (archive.restoring()) batch.begin_round(rounds_done + 1);
  batch.server_fields(archive, executor_.stream());
  for (Health& health : batch.health) archive.int32("diverged", health);
  for (Timeline& timeline : batch.timelines)
    archive.real("masking_seconds", timeline.usage.masking_seconds);
}

void StreamingTrainer::round_fields(Archive& archive, Batch& batch,
                                    std::vector<TrainedClients>& trained,
                                    std::vector<std::int64_t>& counts) {
  archive.size_as("dealt/ranks", trained);
  for (std::size_t index = 0; index < trained.size(); ++index) {
    archive.int64("dealt/ranks", trained[index].ranks);
    archive.values(fmt::format("dealt/{}", index), trained[index].bounds,
                   batch.models() * trained[index].ranks);
  }
  if (archive.has("counts")) return archive.values("counts", std::span(counts));
  // Release 0.1.0's one array has the sums of all ranks, and then the counts before kOverflowed.
  std::vector<std::int64_t> sums(batch.global().size());
  archive.values("tally", std::span(sums));
  archive.values("tally", std::span(counts).first(kOverflowed * batch.models()));
  if (executor_.rank() != 0) return;
  Snapshot::of([&](Archive& one) { one.array("updates", sums); }).restore([&](Archive& one) {
    batch.aggregator->sum_fields(one, executor_.stream());
  });
}

/// The file is that of `rank` among `ranks`. A resume on other ranks takes its own rows from it.
void StreamingTrainer::rank_fields(Archive& archive, Batch& batch, int rank, int ranks) {
  Stream& stream = executor_.stream();
  State& state = states_.at(batch.index);
  const ClientShards theirs(state.bounds, ranks);
  const ClientShards ours = shards_of(state);
  // `rows` has a row for each client of this rank that `for_each` lists.
  const auto own_rows = [&](const std::string& name, DeviceSpan rows, const auto& for_each) {
    std::vector<float> values =
        rows.size() > 0 ? VectorOps(stream).read(rows) : std::vector<float>();
    std::vector<float> skipped(rows.count);
    std::int64_t row = 0;
    for_each([&](int model, std::int64_t client) {
      const bool is_ours = ours.rank_of(model, client) == executor_.rank();
      const auto target =
          is_ours ? std::span(values).subspan(rows.count * row++, rows.count) : std::span(skipped);
      if (theirs.rank_of(model, client) == rank) archive.values(name, target);
    });
    if (archive.restoring() && rows.size() > 0) VectorOps(stream).write(rows, values);
    stream.synchronise();
  };

  for (std::size_t index = 0; index < batch.needs.client_state.size(); ++index) {
    own_rows(state.client_state.name(index), state.client_state.spans()[index],
             [&](const auto& each) {
               for (int model = 0; model < batch.models(); ++model) {
                 for (std::int64_t client = 0; client < clients_of(model).clients(); ++client)
                   each(model, client);
               }
             });
  }
  if (batch.needs.every_model) {
    own_rows("held", batch.aggregator->held_models(), [&](const auto& each) {
      for (int model = 0; const Turnout& turnout : batch.aggregator->turnouts()) {
        for (const ClientReport& report : turnout.reports) each(model, report.client);
        ++model;
      }
    });
  }
  if (rank % executor_.ranks() == executor_.rank()) batch.aggregator->sum_fields(archive, stream);
}

void StreamingTrainer::save(Batches& active, const Batches& /*waiting*/) {
  Checkpointer& checkpoints = executor_.checkpoints();
  const int rank = executor_.rank();
  const int ranks = executor_.ranks();
  for (Batch& batch : active) {
    State& state = states_.at(batch.index);
    const ClientShards shards = shards_of(state);
    std::vector<TrainedClients> trained = state.trained_before;
    TrainedClients now{ranks, std::vector<std::int64_t>(std::int64_t{batch.models()} * ranks)};
    for (const auto& [model, end] : state.order) {
      const std::int64_t first = shards.first(model, rank);
      const std::int64_t count = shards.count(model, rank);
      const std::int64_t taken = std::clamp<std::int64_t>(state.cursor - (end - count), 0, count);
      if (taken > 0) now.bounds[model * ranks + first] = first + taken * ranks;
    }
    executor_.sum(now.bounds);
    if (std::ranges::max(now.bounds) > 0) trained.push_back(std::move(now));
    std::vector<std::int64_t> counts = state.counts;
    executor_.sum(counts);

    checkpoints.put(fmt::format("{}/rank/{}", batch_file(batch), rank),
                    [&](Archive& archive) { rank_fields(archive, batch, rank, ranks); });
    if (rank != 0) continue;
    checkpoints.put(batch_file(batch), [&](Archive& archive) {
      model_fields(archive, batch);
      round_fields(archive, batch, trained, counts);
    });
  }
}

void StreamingTrainer::restore_models(Batch& batch) {
  executor_.phases().enter("resume");
  executor_.checkpoints().load(batch_file(batch),
                               [&](Archive& archive) { model_fields(archive, batch); });
}

void StreamingTrainer::restore_round(Batch& batch) {
  executor_.phases().enter("resume");
  const Checkpointer& checkpoints = executor_.checkpoints();
  State& state = states_.at(batch.index);
  checkpoints.load(batch_file(batch), [&](Archive& archive) {
    round_fields(archive, batch, state.trained_before, state.counts);
  });
  if (executor_.rank() != 0) std::ranges::fill(state.counts, 0);

  const std::string prefix = batch_file(batch) + "/rank/";
  const auto ranks = static_cast<int>(checkpoints.names(prefix).size());
  const bool has_rows = batch.needs.every_model || !batch.needs.client_state.empty();
  for (int rank = 0; rank < ranks; ++rank) {
    const bool is_wanted =
        rank % executor_.ranks() == executor_.rank() || (has_rows && ranks != executor_.ranks());
    if (!is_wanted) continue;
    checkpoints.load(prefix + std::to_string(rank),
                     [&](Archive& archive) { rank_fields(archive, batch, rank, ranks); });
  }
}

}  // namespace fedbench
