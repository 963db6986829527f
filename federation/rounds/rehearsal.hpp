// The round loop's steps with their jobs placed, but with nothing allocated or trained.
#pragma once

#include <cstddef>
#include <list>
#include <vector>

#include "federation/rounds/run_entry.hpp"

namespace fedbench {

/// Jobs that run side by side, with an entry for each in every list.
struct RehearsedJobs {
  std::vector<JobCost> places;
  std::vector<int> runs;       ///< Places in the plan.
  std::vector<double> images;  ///< That it reads.
};

/// As if no run diverged. The plan must outlive it.
class Rehearsal {
 public:
  Rehearsal(const RoundPlan& plan, std::size_t state_bytes, int ranks);

  [[nodiscard]] bool done() const { return active_.empty(); }
  /// The runs of the next step, and those that wait for room.
  [[nodiscard]] const std::list<RunEntry>& active() const { return active_; }
  [[nodiscard]] const std::list<RunEntry>& waiting() const { return waiting_; }

  /// A step is these two in turn.
  RehearsedJobs train();
  RehearsedJobs score();

 private:
  void start_waiting_runs();
  void place(RehearsedJobs& jobs) const;

  const RoundPlan& plan_;
  std::size_t state_bytes_;
  int ranks_;
  std::list<RunEntry> waiting_;
  std::list<RunEntry> active_;
};

}  // namespace fedbench
