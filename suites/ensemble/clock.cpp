#include "suites/ensemble/clock.hpp"

#include <algorithm>

#include "federation/aggregation/vector_ops.hpp"

namespace fedbench::ensemble {

std::int64_t Clock::bytes_of(const Member& member) const {
  return WeightLayout(plan_.models[member.model].graph).all_values() * std::int64_t{sizeof(float)};
}

void Clock::note_training(std::span<const TrainingJob> jobs, std::span<const Trained> trained,
                          std::span<const Kept> kept) {
  training_seconds_.assign(plan_.clients, 0);
  downloads_.assign(plan_.clients, 0);
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const TrainingJob& job = jobs[index];
    if (job.client == kServer) continue;
    const auto images = static_cast<std::int64_t>(plan_.images_in(job.train));
    const auto samples = static_cast<double>(
        std::min(images * trained[index].epochs, plan_.work.samples_of(images)));
    training_seconds_[job.client] +=
        system_.profile(key_, job.client)
            .training_seconds(samples * plan_.models[job.start.model].graph.forward_flops());
    const auto has_it = [&](const Candidate& own) {
      return std::ranges::any_of(
          own.ensemble, [&](const Voter& voter) { return voter.member.id == job.start.id; });
    };
    if (kept.empty() || std::ranges::none_of(kept[job.client], has_it))
      downloads_[job.client] += bytes_of(job.start);
  }
}

void Clock::close_round(int round, std::span<const Kept> kept) {
  double slowest = 0;
  for (int client = 0; client < plan_.clients; ++client) {
    std::int64_t upload = 0;
    for (const Candidate& model : kept[client]) {
      for (const Voter& voter : model.ensemble)
        upload += model.round == round ? bytes_of(voter.member) : 0;
    }
    const ClientProfile own = system_.profile(key_, client);
    slowest = std::max(slowest, own.download_seconds(downloads_[client]) +
                                    training_seconds_[client] + own.upload_seconds(upload));
    usage.bytes_to_server += upload;
    usage.bytes_to_clients += downloads_[client];
  }
  usage.virtual_seconds += slowest;
}

void Clock::fields(Archive& archive) {
  usage.fields(archive);
  archive.array("clock/training_seconds", training_seconds_);
  archive.array("clock/downloads", downloads_);
}

}  // namespace fedbench::ensemble
