// Turns the round loop's reports into the tables that grow run by run.
#pragma once

#include "suites/experiment/design.hpp"
#include "suites/rows_by_run.hpp"

namespace fedbench::experiment {

class ResultsWriter {
 public:
  ResultsWriter(const Design& design, const RunContext& context);

  /// The report's merit over all clients' validation samples.
  /// Any rank may call it.
  [[nodiscard]] double validate(const RoundReport& report) const;
  void write(const RoundReport& report);
  void publish() { rows_.publish(); }

 private:
  struct Scored {
    std::vector<std::int32_t> labels;
    std::vector<float> probabilities;
  };

  [[nodiscard]] Row axes_of(std::size_t run) const;
  [[nodiscard]] std::string label_of(std::size_t run) const;
  void add_score(Scored& scored, int run, const ShardScore& score) const;
  /// The clients' validation samples together, each scored by the model that its client has.
  [[nodiscard]] Scored validation_of(int run, std::span<const ShardScore> scores) const;
  [[nodiscard]] Row metrics_of(const Scored& scored, Health health) const;
  /// A row for each whole set among the scores and, with `by_client`, for each client's part.
  [[nodiscard]] std::vector<Row> score_rows(const RoundReport& report,
                                            std::span<const ShardScore> scores,
                                            bool by_client) const;
  void write_predictions(int run, std::span<const ShardScore> scores);
  void write_ending(const RoundReport& report, int round);

  const Design& design_;
  bool has_usage_;  ///< Some run is timed, so every run with a server has rows in "usage".
  const Settings& settings_;
  Record& record_;
  int classes_;
  RowsByRun rows_;
};

}  // namespace fedbench::experiment
