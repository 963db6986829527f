// The paper's three experiments, as jobs for the members' trainer and rows for the record.
#pragma once

#include <filesystem>
#include <vector>

#include "federation/ensemble/member_trainer.hpp"
#include "suites/ensemble/clock.hpp"
#include "suites/ensemble/options.hpp"
#include "suites/ensemble/results_writer.hpp"
#include "suites/ensemble/rounds.hpp"
#include "suites/ensemble/sites.hpp"

namespace fedbench::ensemble {

/// All that is settled before training. It is the same on every rank.
struct Design {
  Options options;
  EnsemblePlan plan;
  Sites sites;
  std::vector<std::filesystem::path> checkpoints;  ///< One for each model; empty to start afresh.
  std::size_t members_per_slot = 0;
  SystemModel system;

  /// A job for each start at each hospital, and in round 1 at the centre too if there are
  /// baselines.
  [[nodiscard]] std::vector<TrainingJob> jobs(std::span<const Member> starts, int round,
                                              RandomKey seed) const;
};

class Experiments final : public Algorithm, private Hospitals {
 public:
  Experiments(const Design& design, RunContext& context, Executor& executor);

  [[nodiscard]] bool done() const override { return done_; }
  [[nodiscard]] int round() const override { return state_.round; }
  void step() override;
  void save() override;

  [[nodiscard]] ResultsWriter& writer() { return writer_; }

 private:
  std::vector<std::vector<Candidate>> train_architectures() override;
  std::vector<Candidate> fine_tune(const Ensemble& global, int round) override;
  Ensemble close_round(int round, std::span<const Kept> kept, Ensemble vote) override;

  void fields(Archive& archive);
  std::vector<Trained> train(std::span<const Member> starts, int round);
  [[nodiscard]] double later_cost(std::span<const TrainingJob> jobs, int round) const;
  std::vector<Candidate> write_architectures(std::string_view method, const Site& site,
                                             std::span<const Trained> trained);
  void write_baselines(std::span<const Trained> trained);
  /// Writes the last round to "final", and the global ensemble's weights beside the record.
  void conclude(const Conclusion& conclusion);

  const Design& design_;
  RunContext& context_;
  MemberTrainer trainer_;
  ResultsWriter writer_;
  std::vector<Member> starts_;  ///< Each architecture's starting weights.
  RoundState state_;
  Clock clock_;
  std::vector<Ensemble> local_;  ///< Each hospital's latest local ensemble.
  Health health_ = Health::ok;   ///< The health of the last average.
  bool done_ = false;
};

}  // namespace fedbench::ensemble
