// The ensemble's virtual time and traffic. In a round, each hospital downloads the networks that it
// lacks, trains them one after another, and uploads those that it newly keeps. The server waits for
// all.
#pragma once

#include <vector>

#include "federation/clients/system_model.hpp"
#include "federation/ensemble/member_trainer.hpp"
#include "suites/ensemble/rounds.hpp"

namespace fedbench::ensemble {

class Clock {
 public:
  Clock(const SystemModel& system, const EnsemblePlan& plan, RandomKey key)
      : system_(system), plan_(plan), key_(key) {}

  /// Takes the round's training. `kept` is from the round before, and empty in the first.
  void note_training(std::span<const TrainingJob> jobs, std::span<const Trained> trained,
                     std::span<const Kept> kept);
  void close_round(int round, std::span<const Kept> kept);
  void fields(Archive& archive);

  Usage usage;

 private:
  [[nodiscard]] std::int64_t bytes_of(const Member& member) const;

  const SystemModel& system_;
  const EnsemblePlan& plan_;
  RandomKey key_;
  // Each hospital's, in the open round.
  std::vector<double> training_seconds_;
  std::vector<std::int64_t> downloads_;
};

}  // namespace fedbench::ensemble
