// The paper's three experiments, as jobs for a federation and rows for the record.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "federation/ensemble/member_trainer.hpp"
#include "suites/ensemble/options.hpp"
#include "suites/ensemble/results_writer.hpp"
#include "suites/ensemble/rounds.hpp"
#include "suites/ensemble/sites.hpp"

namespace fedbench::ensemble {

struct Study {
  RunContext& context;
  const Options& options;
  const Sites& sites;
  std::size_t members_per_slot;
  MemberTrainer& federation;
  ResultsWriter& writer;
};

class Experiments final : public Hospitals {
 public:
  /// `starts` has each architecture's starting weights.
  Experiments(const Study& study, std::span<const Member> starts);

  /// Every architecture at every hospital, and then at the centre if there are baselines.
  [[nodiscard]] std::span<const TrainingJob> first_jobs() const { return first_jobs_; }

  std::vector<std::vector<Candidate>> train_architectures() override;
  std::vector<Candidate> fine_tune(const Ensemble& global, int round) override;
  Ensemble close_round(int round, std::span<const Kept> kept, Ensemble vote) override;
  void begin_round(int round) override;
  /// Writes the last round to "final", and the global ensemble's weights beside the record.
  void conclude(const Conclusion& conclusion);

 private:
  void add_jobs(std::vector<TrainingJob>& jobs, const Site& site, std::span<const Member> starts,
                int round) const;
  std::vector<Trained> train(std::span<const TrainingJob> jobs, int round);
  [[nodiscard]] double later_cost(std::span<const TrainingJob> jobs, int round) const;
  std::vector<Candidate> write_architectures(std::string_view method, const Site& site,
                                             std::span<const Trained> trained);
  void write_baselines(std::span<const Trained> trained);

  Study study_;
  std::vector<TrainingJob> first_jobs_;
  std::vector<Ensemble> local_;  ///< Each hospital's latest local ensemble.
};

}  // namespace fedbench::ensemble
