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

void train_round(Hospitals& hospitals, RoundState& standing) {
  if (standing.round == 1) {
    standing.kept = hospitals.train_architectures();
    for (Kept& models : standing.kept) models = best_of(std::move(models));
  } else {
    std::vector<Candidate> tuned = hospitals.fine_tune(standing.global, standing.round);
    for (std::size_t client = 0; client < tuned.size(); ++client) {
      tuned[client].round = standing.round;
      offer(standing.kept[client], std::move(tuned[client]));
    }
  }
  standing.trained = true;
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

Snapshot snapshot_of(const RoundState& standing) {
  std::vector<std::int64_t> counts;
  std::vector<std::string> names;
  std::vector<Ensemble> ensembles;
  std::vector<double> accuracies;
  std::vector<double> losses;
  std::vector<std::int32_t> rounds;
  for (const Kept& own : standing.kept) {
    counts.push_back(std::ssize(own));
    for (const Candidate& model : own) {
      names.push_back(model.name);
      ensembles.push_back(model.ensemble);
      accuracies.push_back(model.accuracy);
      losses.push_back(model.loss);
      rounds.push_back(model.round);
    }
  }
  Snapshot state;
  state.put_integer("round", standing.round);
  state.put_integer("trained", standing.trained ? 1 : 0);
  put_ensembles(state, "global", {&standing.global, 1});
  state.put("kept/count", std::move(counts));
  state.put_lines("kept/name", names);
  put_ensembles(state, "kept", ensembles);
  state.put("kept/accuracy", std::move(accuracies));
  state.put("kept/loss", std::move(losses));
  state.put("kept/round", std::move(rounds));
  return state;
}

RoundState state_from(const Snapshot& state) {
  RoundState standing{.round = static_cast<int>(state.integer("round")),
                      .trained = state.integer("trained") != 0,
                      .global = get_ensembles(state, "global").at(0)};
  const std::vector<std::string> names = state.lines("kept/name");
  const std::vector<Ensemble> ensembles = get_ensembles(state, "kept");
  Pieces<double> accuracies(state, "kept/accuracy");
  Pieces<double> losses(state, "kept/loss");
  Pieces<std::int32_t> rounds(state, "kept/round");
  std::size_t model = 0;
  for (const std::int64_t count : state.get<std::int64_t>("kept/count")) {
    for (Kept& own = standing.kept.emplace_back(); std::ssize(own) < count; ++model) {
      own.push_back(
          {names.at(model), ensembles.at(model), accuracies.next(), losses.next(), rounds.next()});
    }
  }
  return standing;
}

Conclusion run_rounds(Hospitals& hospitals, int max_rounds, RoundState& standing) {
  for (;;) {
    if (!standing.trained) train_round(hospitals, standing);
    const int round = standing.round;
    Ensemble global = hospitals.close_round(round, standing.kept, vote_of_hospitals(standing.kept));
    const auto changed = [round](const Kept& own) {
      return std::ranges::count(own, round, &Candidate::round) > 0;
    };
    if (global.empty()) return {global, round, Ending::diverged};
    if (std::ranges::none_of(standing.kept, changed)) return {global, round, Ending::no_change};
    if (round == max_rounds) return {global, round, Ending::max_rounds};

    standing.round = round + 1;
    standing.trained = false;
    standing.global = std::move(global);
    hospitals.begin_round(standing.round);
  }
}

}  // namespace fedbench::ensemble
