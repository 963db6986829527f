// Writes the surveillance study's tables, which docs/surveillance.md defines. Their rows are in the
// order of the trials, whatever the order in which these ran.
#pragma once

#include <span>

#include "record/record.hpp"
#include "record/weight_store.hpp"
#include "suites/surveillance/trials.hpp"

namespace fedbench::surveillance {

class ResultsWriter {
 public:
  ResultsWriter(Record& record, const Outbreak& outbreak, const Options& options,
                const Trials& trials)
      : record_(record), outbreak_(outbreak), options_(options), trials_(trials) {}

  /// "patients", "clients" and "scaling".
  void write_setting();
  /// Replaces "rounds", "final" and "youden", from the trials that have finished.
  void write_scores(std::span<const FederationOutcome> outcomes);
  /// "tep", "best" and "warm_up", once all trials have finished.
  void write_tep(std::span<const FederationOutcome> outcomes);
  /// "sites", if the clients are real hospitals. `local` is scored at its own.
  void write_site_scores(std::span<const FederationOutcome> outcomes);
  /// One file, in whose tensors entry i is the model of row i of "final".
  void write_weights(std::span<const FederationOutcome> outcomes, const WeightStore& store);

 private:
  /// One row of "rounds" or "final".
  struct Evaluation {
    int trial;
    int round;
  };

  [[nodiscard]] Row environment_axes(int environment) const;
  [[nodiscard]] Row stage_axes(const Stage& stage) const;
  [[nodiscard]] std::vector<Column> evaluation_columns(
      std::span<const Evaluation> rows, std::span<const FederationOutcome> outcomes) const;
  void write_youden(std::span<const FederationOutcome> outcomes);

  Record& record_;
  const Outbreak& outbreak_;
  const Options& options_;
  const Trials& trials_;
  std::vector<bool> written_;  ///< Whether each trial has its rows.
};

}  // namespace fedbench::surveillance
