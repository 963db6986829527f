#include "federation/rounds/rehearsal.hpp"

#include "federation/rounds/scheduling.hpp"

namespace fedbench {
namespace {

void add(RehearsedJobs& jobs, JobCost place, int run, double images) {
  jobs.places.push_back(place);
  jobs.runs.push_back(run);
  jobs.images.push_back(images);
}

}  // namespace

Rehearsal::Rehearsal(const RoundPlan& plan, std::size_t state_bytes, int ranks)
    : plan_(plan), state_bytes_(state_bytes), ranks_(ranks) {
  for (int run = 0; run < std::ssize(plan.runs); ++run) waiting_.emplace_back(plan, run);
  start_waiting_runs();
}

void Rehearsal::start_waiting_runs() {
  active_.splice(active_.end(), waiting_, waiting_.begin(),
                 first_that_waits(active_, waiting_, state_bytes_, ranks_));
}

void Rehearsal::place(RehearsedJobs& jobs) const {
  const std::vector<int> ranks = place_jobs(jobs.places, clients_of(plan_), ranks_);
  for (std::size_t job = 0; job < ranks.size(); ++job) jobs.places[job].rank = ranks[job];
}

RehearsedJobs Rehearsal::train() {
  RehearsedJobs jobs;
  for (RunEntry& entry : active_) {
    entry.run.next_round();
    for (const int site : entry.run.reporting()) {
      add(jobs, training_place(entry, site), entry.report.run,
          static_cast<double>(entry.run.sites()[site].images));
    }
  }
  place(jobs);

  auto job = jobs.places.begin();
  for (RunEntry& entry : active_) {
    std::vector<int> ranks(entry.run.reporting().size());
    for (std::size_t turn = 0; turn < ranks.size(); ++turn) {
      ranks[turn] = job++->rank;
      entry.run.end_turn(turn, {});
    }
    entry.run.settle_sites(ranks);
    entry.report.last = entry.run.in_last_round();
  }
  return jobs;
}

RehearsedJobs Rehearsal::score() {
  RehearsedJobs jobs;
  for (const RunEntry& entry : active_) {
    for_each_score(entry, [&](int index, int model) {
      const ScoredShard& scored = entry.run.run().scored[index];
      for (const auto piece : scoring_pieces(plan_, scored)) {
        const auto images = static_cast<double>(piece.size());
        add(jobs, entry.place_of(model, scored.client, images), entry.report.run, images);
      }
    });
  }
  place(jobs);
  active_.remove_if([](const RunEntry& entry) { return entry.report.last; });
  start_waiting_runs();
  return jobs;
}

}  // namespace fedbench
