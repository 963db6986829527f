// The study's rows in the record. docs/symptoms.md defines the tables.
#pragma once

#include <span>

#include "federation/metrics/metrics.hpp"
#include "federation/trainers/streaming_trainer.hpp"
#include "record/record.hpp"
#include "suites/symptoms/corpus.hpp"
#include "suites/symptoms/options.hpp"

namespace fedbench::symptoms {

/// The tables `corpus` and `left_out`.
void write_corpus(Record& record, const Corpus& corpus);

/// Appends one federation's round to `symptoms`, and returns the row for `rounds`, which it also
/// appends. `symptoms` has the method too, unless the study is of FedAvg alone.
Row write_round(Record& record, const Corpus& corpus, const Options& options,
                const StreamedRound& outcome);

/// The true symptoms, those with a prevalence, are the positive class.
Metrics measure_against_corpus(std::span<const float> scores,
                               const std::vector<double>& prevalences);

}  // namespace fedbench::symptoms
