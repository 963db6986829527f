#include "suites/symptoms/results_writer.hpp"

#include <cmath>
#include <vector>

#include "federation/metrics/metrics.hpp"
#include "suites/usage.hpp"

namespace fedbench::symptoms {
namespace {

/// The paper's Figures 6 to 15 part the symptoms here.
constexpr double kCommon = 0.1;

/// Considers only the symptoms whose prevalence is in (above, most].
template <class Score>
double share_found(std::span<const Score> scores, const std::vector<double>& prevalences,
                   double above, double most) {
  double symptoms = 0;
  double found = 0;
  for (std::size_t row = 0; row < scores.size(); ++row) {
    if (prevalences[row] <= above || prevalences[row] > most) continue;
    if (std::isnan(scores[row])) return kUndefined;
    ++symptoms;
    found += scores[row] > 0.5 ? 1 : 0;
  }
  return symptoms > 0 ? found / symptoms : kUndefined;
}

}  // namespace

/// The true symptoms are class 1, and the rest of the corpus class 0.
Metrics measure_against_corpus(std::span<const float> scores,
                               const std::vector<double>& prevalences) {
  std::vector<std::int32_t> labels;
  std::vector<float> probabilities;
  for (std::size_t row = 0; row < scores.size(); ++row) {
    labels.push_back(prevalences[row] > 0 ? 1 : 0);
    probabilities.insert(probabilities.end(), {1 - scores[row], scores[row]});
  }
  return measure({.labels = labels, .probabilities = probabilities});
}

void write_corpus(Record& record, const Corpus& corpus) {
  const std::vector<double> prevalences = corpus.prevalences();
  for (int row = 0; row < corpus.size(); ++row) {
    record.results["corpus"].append(
        {{"symptom", corpus.names[row]}, {"prevalence", prevalences[row]}});
  }
  for (const std::string& phrase : corpus.left_out) {
    record.measurements["left_out"].append({{"phrase", phrase}, {"merged_into", ""}});
  }
  for (std::size_t i = 0; i < corpus.merged.size(); ++i) {
    record.measurements["left_out"].append(
        {{"phrase", corpus.merged[i]}, {"merged_into", corpus.merged_into[i]}});
  }
}

Row write_round(Record& record, const Corpus& corpus, const Options& options,
                const StreamedRound& outcome) {
  const Protocol& protocol = options.protocols[outcome.protocol];
  const Row method{{"method", (protocol.privacy.enabled() ? "dp_" : "") + protocol.method}};
  const bool is_plain = options.protocols.size() == 1 && protocol.method == "fedavg";
  const Experiment& experiment = options.experiments[outcome.federation];
  const Reporting& reporting = experiment.reporting;
  const Row axes{{"simulation", experiment.simulation.name},
                 {"noise", reporting.noise},
                 {"draw", name_of(reporting.draw)},
                 {"epsilon", reporting.draw == Draw::laplace ? reporting.epsilon : kUndefined},
                 {"round", outcome.round}};
  const std::span<const float> scores = outcome.scores;
  const std::vector<double> ideal = ideal_scores(corpus, reporting);
  Table& symptoms = record.results["symptoms"];
  for (int row = 0; row < corpus.size(); ++row) {
    symptoms.append((is_plain ? axes : method + axes) + Row{{"symptom", corpus.names[row]},
                                                            {"score", scores[row]},
                                                            {"ideal", ideal[row]}});
  }

  const std::vector<double> prevalences = corpus.prevalences();
  const Row row = method + Row{{"model", "mlp"}, {"client", -1}, {"split", "test"}} + axes +
                  metric_columns(measure_against_corpus(scores, prevalences), outcome.health) +
                  Row{{"found", share_found(scores, prevalences, 0, HUGE_VAL)},
                      {"found_common", share_found(scores, prevalences, kCommon, HUGE_VAL)},
                      {"found_rare", share_found(scores, prevalences, 0, kCommon)},
                      {"found_ideal", share_found<double>(ideal, prevalences, 0, HUGE_VAL)},
                      {"clients", outcome.clients},
                      {"reports", outcome.examples / 2},
                      {"steps", outcome.steps}} +
                  (protocol.system.has_clock ? clock_columns(outcome.usage) : Row{});
  record.results["rounds"].append(row);
  return row;
}

}  // namespace fedbench::symptoms
