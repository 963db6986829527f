// The study's rows in the record. docs/symptoms.md defines the tables.
#pragma once

#include <span>
#include <string_view>

#include "federation/metrics/metrics.hpp"
#include "federation/streaming_fedavg.hpp"
#include "record/record.hpp"
#include "suites/symptoms/corpus.hpp"
#include "suites/symptoms/options.hpp"

namespace fedbench::symptoms {

/// The tables `corpus` and `left_out`.
void write_corpus(Record& record, const Corpus& corpus);

/// One federation after one round.
struct Outcome {
  const Experiment& experiment;
  int round;
  const StreamedRound& work;
  std::span<const float> scores;  ///< For each row of the corpus.
};

/// Appends to `symptoms`, and returns the row for `rounds`, which it also appends.
Row write_round(Record& record, const Corpus& corpus, std::string_view method,
                const Outcome& outcome);

/// The true symptoms, those with a prevalence, are the positive class.
Metrics measure_against_corpus(std::span<const float> scores,
                               const std::vector<double>& prevalences);

}  // namespace fedbench::symptoms
