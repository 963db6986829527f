// The ResultsWriter's table of each final model's scores on each hospital's own test patients.
#include <algorithm>
#include <cmath>

#include "models/mlp.hpp"
#include "mpi/placement.hpp"
#include "suites/surveillance/results_writer.hpp"

namespace fedbench::surveillance {
namespace {

/// `tensors` are mlp_tensors: each layer's weights, and then its biases.
float probability_of(std::span<const NamedTensor> tensors, std::span<const float> features) {
  std::vector<double> values(features.begin(), features.end());
  for (std::size_t layer = 0; layer < tensors.size(); layer += 2) {
    std::vector<double> next(tensors[layer + 1].values.begin(), tensors[layer + 1].values.end());
    const float* weight = tensors[layer].values.data();
    for (double& sum : next) {
      for (const double value : values) sum += *weight++ * value;
      if (layer + 2 < tensors.size()) sum = std::max(sum, 0.0);
    }
    values = std::move(next);
  }
  return static_cast<float>(1 / (1 + std::exp(-values.front())));
}

}  // namespace

void ResultsWriter::write_site_scores(std::span<const FederationOutcome> outcomes) {
  const Cohort& cohort = outbreak_.cohort();
  const Stage& last = outbreak_.stages().back();
  const std::size_t width = cohort.features.size();
  BinaryScorer scorer;
  for (int draw = 0; draw < outbreak_.draws() && !cohort.sites.empty(); ++draw) {
    const LabelledRows rows = outbreak_.rows(last, draw);
    for (std::size_t index = 0; index < outcomes.size(); ++index) {
      const Trial& trial = trials_.list[index];
      const BinaryScore& whole = outcomes[index].scores.back();
      if (&outbreak_.stages()[trial.stage] != &last ||
          (trial.repeat - 1) % outbreak_.draws() != draw || whole.diverged())
        continue;
      const std::vector<NamedTensor> tensors =
          mlp_tensors(trials_.plan.mlp.shape, outcomes[index].weights);
      std::vector<std::vector<std::int32_t>> labels(cohort.sites.size());
      std::vector<std::vector<float>> probabilities(cohort.sites.size());
      for (std::size_t row = last.patients; const std::int32_t patient : outbreak_.test()) {
        const std::int32_t site = cohort.site_of[patient];
        if (trial.client == kServer || trial.client == site) {
          labels[site].push_back(rows.labels[row]);
          probabilities[site].push_back(
              probability_of(tensors, std::span(rows.features).subspan(row * width, width)));
        }
        ++row;
      }
      for (std::size_t site = 0; site < labels.size(); ++site) {
        if (labels[site].empty()) continue;
        const BinaryScore score =
            scorer.measure(labels[site], probabilities[site],
                           options_.threshold.value_or(static_cast<float>(whole.threshold)));
        record_.measurements["sites"].append({{"method", options_.methods[trial.method].method},
                                              {"repeat", trial.repeat},
                                              {"site", cohort.sites[site]},
                                              {"n", score.n},
                                              {"positives", score.tp + score.fn},
                                              {"youden", score.youden()},
                                              {"auc", score.auc}});
      }
    }
  }
}

}  // namespace fedbench::surveillance
