// The ensemble's rounds in a dry run, which has no results to choose by.
#pragma once

#include <vector>

#include "suites/ensemble/experiments.hpp"

namespace fedbench::ensemble {

/// Rounds in which every hospital keeps a new model, no two members are equal, and each is of the
/// costliest architecture.
class WorstCase final : public Algorithm {
 public:
  WorstCase(const Design& design, Executor& executor);

  [[nodiscard]] bool done() const override { return step_ == std::ssize(growth_); }
  [[nodiscard]] int round() const override { return step_ + 1; }
  void step() override;
  void save() override {}

  /// A run of rounds that each end with a vote of `voters` members, which gives a global ensemble
  /// of `members`. The last round has an entry to itself.
  struct Growth {
    double voters;
    double members;
    double rounds = 1;
  };
  static std::vector<Growth> growth_of(const Design& design);

 private:
  /// The largest global ensemble that is trained further.
  [[nodiscard]] Growth most_tuned() const {
    return growth_.size() == 1 ? Growth{} : growth_.end()[-2];
  }
  [[nodiscard]] std::vector<Member> architectures() const;
  /// A global ensemble of so many members, or fewer that each stand for several.
  [[nodiscard]] std::vector<Member> stand_ins(double members) const;
  void declare_needs() const;

  const Design& design_;
  Executor& executor_;
  std::vector<Growth> growth_;
  MemberTrainer trainer_;
  int step_ = 0;
};

}  // namespace fedbench::ensemble
