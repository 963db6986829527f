#include "federation/pack_snapshot.hpp"

#include <utility>

namespace fedbench {

Snapshot snapshot_of(std::span<const FederationOutcome> outcomes, const std::vector<int>& places) {
  std::vector<std::int32_t> rounds;
  std::vector<std::int64_t> steps;
  std::vector<float> weights;
  std::vector<float> moments;
  std::vector<std::int32_t> counts;
  std::vector<double> rates;
  std::vector<double> thresholds;
  for (const int place : places) {
    const FederationOutcome& outcome = outcomes[place];
    rounds.push_back(static_cast<std::int32_t>(outcome.scores.size()));
    steps.push_back(outcome.client_steps);
    weights.insert(weights.end(), outcome.weights.begin(), outcome.weights.end());
    moments.insert(moments.end(), outcome.moments.begin(), outcome.moments.end());
    for (const BinaryScore& score : outcome.scores) {
      counts.insert(counts.end(), {score.tp, score.fp, score.tn, score.fn});
      rates.insert(rates.end(), {score.auc, score.loss});
      thresholds.push_back(score.threshold);
    }
  }
  Snapshot state;
  state.put("federation", places);
  state.put("rounds", std::move(rounds));
  state.put("client_steps", std::move(steps));
  state.put("weights", std::move(weights));
  state.put("moments", std::move(moments));
  state.put("tp_fp_tn_fn", std::move(counts));
  state.put("auc_loss", std::move(rates));
  state.put("threshold", std::move(thresholds));
  return state;
}

void restore_outcomes(const Snapshot& state, const PackedPlan& plan,
                      std::span<FederationOutcome> outcomes) {
  Pieces<std::int32_t> rounds(state, "rounds");
  Pieces<std::int64_t> steps(state, "client_steps");
  Pieces<float> weights(state, "weights");
  Pieces<float> moments(state, "moments");
  Pieces<std::int32_t> counts(state, "tp_fp_tn_fn");
  Pieces<double> rates(state, "auc_loss");
  std::optional<Pieces<double>> thresholds;
  if (!plan.threshold) thresholds.emplace(state, "threshold");
  for (const std::int32_t place : state.get<std::int32_t>("federation")) {
    if (place < 0 || place >= std::ssize(outcomes)) Snapshot::refuse("federation");
    const SmallFederation& federation = plan.federations[place];
    FederationOutcome& outcome = outcomes[place];
    const std::int32_t done = rounds.next();
    outcome.client_steps = steps.next();
    outcome.weights = weights.take(plan.shape.parameters());
    if (done < plan.courses[federation.course].rounds) {
      outcome.moments = moments.take(2 * outcome.weights.size());
    }
    while (std::ssize(outcome.scores) < done) {
      outcome.scores.push_back({federation.test.count, counts.next(), counts.next(), counts.next(),
                                counts.next(), rates.next(), rates.next(),
                                thresholds ? thresholds->next() : plan.threshold.value_or(0)});
    }
  }
}

}  // namespace fedbench
