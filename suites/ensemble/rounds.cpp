#include "suites/ensemble/rounds.hpp"

#include <algorithm>
#include <utility>

namespace fedbench::ensemble {
namespace {

/// A later model displaces the worse of those kept only with a strictly higher accuracy.
void offer(Kept& kept, Candidate candidate) {
  if (candidate.ensemble.empty()) return;
  if (!kept.empty()) {
    if (candidate.accuracy <= kept.back().accuracy) return;
    kept.pop_back();
  }
  kept.push_back(std::move(candidate));
  kept = best_of(std::move(kept));
}

void train_round(Hospitals& hospitals, RoundState& state) {
  if (state.round == 1) {
    state.kept = hospitals.train_architectures();
    for (Kept& models : state.kept) models = best_of(std::move(models));
  } else {
    std::vector<Candidate> tuned = hospitals.fine_tune(state.global, state.round);
    for (std::size_t client = 0; client < tuned.size(); ++client) {
      tuned[client].round = state.round;
      offer(state.kept[client], std::move(tuned[client]));
    }
  }
  state.trained = true;
}

Ensemble vote_of_hospitals(std::span<const Kept> kept) {
  std::vector<Ensemble> local(kept.size());
  std::ranges::transform(kept, local.begin(), vote_of);
  return mix(local);
}

}  // namespace

Kept best_of(std::vector<Candidate> candidates) {
  std::erase_if(candidates, [](const Candidate& candidate) { return candidate.ensemble.empty(); });
  std::ranges::stable_sort(candidates, {}, [](const Candidate& candidate) {
    return std::pair(-candidate.accuracy, candidate.loss);
  });
  candidates.resize(std::min(candidates.size(), kKeptModels));
  return candidates;
}

Ensemble vote_of(std::span<const Candidate> models) {
  std::vector<Ensemble> parts(models.size());
  std::ranges::transform(models, parts.begin(), &Candidate::ensemble);
  return mix(parts);
}

void RoundState::fields(Archive& archive) {
  archive.int64("round", round);
  archive.int64("trained", trained);
  ensemble_fields(archive, "global", global);
  archive.size_as("kept/count", kept);
  for (Kept& own : kept) {
    archive.size("kept/count", own);
    for (Candidate& model : own) {
      archive.line("kept/name", model.name);
      ensemble_fields(archive, "kept", model.ensemble);
      archive.real("kept/accuracy", model.accuracy);
      archive.real("kept/loss", model.loss);
      archive.int32("kept/round", model.round);
    }
  }
}

std::optional<Conclusion> run_round(Hospitals& hospitals, int max_rounds, RoundState& state) {
  if (!state.trained) train_round(hospitals, state);
  const int round = state.round;
  Ensemble global = hospitals.close_round(round, state.kept, vote_of_hospitals(state.kept));
  const auto changed = [round](const Kept& own) {
    return std::ranges::count(own, round, &Candidate::round) > 0;
  };
  if (global.empty()) return Conclusion{global, round, Ending::diverged};
  if (std::ranges::none_of(state.kept, changed))
    return Conclusion{global, round, Ending::no_change};
  if (round == max_rounds) return Conclusion{global, round, Ending::max_rounds};
  state = {round + 1, false, std::move(state.kept), std::move(global)};
  return std::nullopt;
}

}  // namespace fedbench::ensemble
