// The members' prediction jobs.
#include <algorithm>
#include <utility>

#include "federation/ensemble/member_trainer.hpp"

namespace fedbench {

bool MemberTrainer::predict_each(Network& network, const Shards& shards,
                                 std::vector<std::vector<float>>& probabilities,
                                 Stream& stream) const {
  probabilities.resize(shards.size());
  for (std::size_t i = 0; i < shards.size(); ++i) {
    const SampleIndices& shard = plan_.shards[shards[i]];
    if (probabilities[i].size() == shard.size() * network.graph().classes()) continue;
    JobSamples samples(jobs_.cache(), network.graph().input_size(), shard, stream);
    if (!samples.predict(network, probabilities[i], executor_.checkpoints().pause())) return false;
  }
  return true;
}

void MemberTrainer::add_pieces(std::vector<Piece>& pieces, int member, int model,
                               const Shards& shards) const {
  for (const int shard : shards) {
    for (const auto samples :
         evaluation_pieces(plan_.shards[shard], plan_.models[model].training.batch))
      pieces.push_back({member, shard, samples});
  }
}

/// To the placement, the member is the client, since it is what a rank must have.
ImageJob MemberTrainer::prediction_job(const Piece& piece, int model) const {
  const double flops =
      plan_.models[model].cost->prediction_flops(static_cast<double>(piece.samples.size()));
  ImageJob job = job_for(model, {piece.member, flop_costs_[model] * flops});
  job.images = {piece.samples};
  return job;
}

void MemberTrainer::expect_predictions(std::span<const Member> members, const Shards& shards,
                                       double copies) {
  std::vector<Piece> pieces;
  for (int index = 0; const Member& member : members)
    add_pieces(pieces, index++, member.model, shards);
  std::vector<ImageJob> jobs;
  jobs.reserve(pieces.size());
  for (const Piece& piece : pieces) {
    const int model = members[piece.member].model;
    ImageJob& job = jobs.emplace_back(prediction_job(piece, model));
    job.copies = copies;
    job.placement.cost *= copies;
    executor_.expect("evaluating the global ensembles",
                     {.jobs = copies, .flops = job.placement.cost / flop_costs_[model]});
  }
  executor_.balance(jobs);
  jobs_.map("predict", std::move(jobs));
}

void MemberTrainer::predict(const Ensemble& ensemble, const Shards& shards) {
  // What a paused job has predicted is in no checkpoint: after a resume it starts again.
  std::vector<Piece> pieces;
  Homes holders;
  for (int index = 0; const auto& [member, weight] : ensemble) {
    add_pieces(pieces, index, member.model, scores_.missing(member.id, shards));
    holders[index++] = directory_.holders(member.id);
  }
  std::vector<ImageJob> jobs;
  jobs.reserve(pieces.size());
  for (Piece& piece : pieces) {
    const Member& member = ensemble[piece.member].member;
    ImageJob& job = jobs.emplace_back(prediction_job(piece, member.model));
    job.begun = [&piece] { return !piece.probabilities.empty(); };
    const auto work = [this, &member, &piece, size = job.size](Worker& worker) {
      JobSamples samples(jobs_.cache(), size, {piece.samples.begin(), piece.samples.end()},
                         worker.stream());
      const bool ended = samples.predict(load(member, worker), piece.probabilities,
                                         executor_.checkpoints().pause());
      return ended ? std::optional(piece.probabilities) : std::nullopt;
    };
    job.define<std::vector<float>>(
        work, [&piece](std::vector<float> all) { piece.probabilities = std::move(all); });
  }
  executor_.balance(jobs, std::move(holders));

  MemberNeeds needs;
  for (std::size_t job = 0; job < jobs.size(); ++job)
    needs[ensemble[pieces[job].member].member.id].insert(jobs[job].placement.rank);
  executor_.phases().enter("move");
  executor_.phases().count(directory_.deliver(needs));
  jobs_.map("predict", std::move(jobs));

  executor_.phases().enter("vote");
  std::vector<float> joined;
  for (const auto& [member, shard, samples, probabilities] : pieces) {
    joined.insert(joined.end(), probabilities.begin(), probabilities.end());
    if (&samples.back() == &plan_.shards[shard].back())
      scores_.add(ensemble[member].member.id, shard, std::exchange(joined, {}));
  }
}

}  // namespace fedbench
