#include "suites/ensemble/experiments.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>

#include "suites/ensemble/tables.hpp"
#include "suites/target.hpp"

namespace fedbench::ensemble {

Experiments::Experiments(const Study& study, std::span<const Member> starts) : study_(study) {
  for (const Site& site : study_.sites.hospitals) add_jobs(first_jobs_, site, starts, 1);
  if (study_.options.baselines) add_jobs(first_jobs_, study_.sites.all, starts, 1);
}

void Experiments::add_jobs(std::vector<TrainingJob>& jobs, const Site& site,
                           std::span<const Member> starts, int round) const {
  const RandomKey key = RandomKey{study_.context.seed}.with("train").with(round).with(site.client);
  for (std::size_t place = 0; place < starts.size(); ++place) {
    // In round 1 a network trains alike whichever others are listed beside it.
    const RandomKey own = round == 1
                              ? key.with(study_.options.models[starts[place].model].architecture)
                              : key.with(static_cast<std::int64_t>(place));
    jobs.push_back({site.client, starts[place], site.train, site.selection, site.test, own});
  }
}

/// As if every round that may follow were run, on members of this round's mean cost, and the
/// ensemble were as large as its limit, or else as it is now.
double Experiments::later_cost(std::span<const TrainingJob> jobs, int round) const {
  double cost = 0;
  double members = 0;
  for (const TrainingJob& job : jobs) {
    if (job.client != kServer) cost += study_.federation.cost(job);
    if (job.client == 0) ++members;
  }
  const Options& options = study_.options;
  const double limit = options.average || options.max_members == 0 ? members : options.max_members;
  return cost / members * limit * (options.max_rounds - round);
}

std::vector<Trained> Experiments::train(std::span<const TrainingJob> jobs, int round) {
  double cost = 0;
  for (const TrainingJob& job : jobs) cost += study_.federation.cost(job);
  Progress& progress = study_.context.progress;
  progress.begin(fmt::format("round {} of at most {}, {} networks", round,
                             study_.options.max_rounds, jobs.size()),
                 cost, later_cost(jobs, round));
  auto trained =
      study_.federation.train(jobs, [&](double fraction) { progress.advance(fraction * cost); });
  progress.end();
  study_.writer.write_jobs(round, jobs, trained);
  return trained;
}

std::vector<Candidate> Experiments::write_architectures(std::string_view method, const Site& site,
                                                        std::span<const Trained> trained) {
  std::vector<Candidate> candidates;
  for (const ModelSpec& spec : study_.options.models) {
    const Trained& one = trained[candidates.size()];
    const Entry entry{method, spec.architecture, 1, site, one.model, one.epochs};
    candidates.push_back(study_.writer.write_candidate(entry));
    if (site.client == kServer) study_.writer.write_final(entry);
  }
  return candidates;
}

void Experiments::write_baselines(std::span<const Trained> trained) {
  const Site& all = study_.sites.all;
  const std::vector<Candidate> each = write_architectures(kCentral, all, trained);
  for (const Entry& entry :
       {Entry{kCentralTopTwo, std::string(kVote), 1, all, vote_of(best_of(each))},
        Entry{kCentralAll, std::string(kVote), 1, all, vote_of(each)}}) {
    study_.writer.write_candidate(entry);
    study_.writer.write_final(entry);
  }
}

std::vector<std::vector<Candidate>> Experiments::train_architectures() {
  const std::vector<Trained> trained = train(first_jobs_, 1);
  std::span<const Trained> rest = trained;
  std::vector<std::vector<Candidate>> candidates;
  for (const Site& site : study_.sites.hospitals) {
    candidates.push_back(write_architectures(kLocal, site, rest));
    rest = rest.subspan(study_.options.models.size());
  }
  if (study_.options.baselines) write_baselines(rest);
  return candidates;
}

std::vector<Candidate> Experiments::fine_tune(const Ensemble& global, int round) {
  std::vector<Member> starts(global.size());
  std::ranges::transform(global, starts.begin(), &Voter::member);
  std::vector<TrainingJob> jobs;
  for (const Site& site : study_.sites.hospitals) add_jobs(jobs, site, starts, round);
  const std::vector<Trained> trained = train(jobs, round);

  std::vector<Candidate> candidates;
  auto next = trained.begin();
  for (const Site& site : study_.sites.hospitals) {
    Ensemble tuned;
    std::vector<double> losses;
    for (const Voter& voter : global) {
      const Ensemble& model = next++->model;
      if (model.empty()) continue;
      tuned.push_back({model.front().member, voter.weight});
      losses.push_back(study_.federation.scores().metrics(model, site.selection).loss);
    }
    candidates.push_back(
        study_.writer.write_candidate({kFineTuned, fmt::format("global_r{}", round - 1), round,
                                       site, trim(tuned, losses, study_.members_per_slot)}));
  }
  return candidates;
}

Ensemble Experiments::close_round(int round, std::span<const Kept> kept, Ensemble vote) {
  // A checkpoint may be taken while it predicts, and this is then called again: so rows come after.
  MemberTrainer& federation = study_.federation;
  Ensemble global = study_.options.average ? federation.average(vote) : vote;
  federation.keep_only(std::vector{std::move(vote), global});
  federation.predict(global, study_.sites.all.test);

  local_.clear();
  int changed = 0;
  for (const Site& site : study_.sites.hospitals) {
    const Kept& own = kept[site.client];
    local_.push_back(vote_of(own));
    changed += static_cast<int>(std::ranges::count(own, round, &Candidate::round) > 0);
    study_.writer.write_kept(round, site.client, own);
    study_.writer.write_candidate({kLocalEnsemble, std::string(kVote), round, site, local_.back()});
  }
  const Metrics metrics = study_.writer.write_test(
      {kGlobalEnsemble, std::string(kVote), round, study_.sites.all, global});
  if (const Target target(study_.context.settings); target.is_for(kGlobalEnsemble, "test")) {
    target.reach(study_.context, round, {&metrics, 1});
  }
  study_.context.progress.say(fmt::format(
      "round {}: {} of {} hospitals kept a new model; the global ensemble of {} has test accuracy "
      "{:.4f} and AUC {:.4f}",
      round, changed, kept.size(), global.size(), metrics.accuracy, metrics.auc));

  study_.context.phases.enter("save");
  study_.context.flush_timing();
  return global;
}

void Experiments::begin_round(int round) {
  study_.context.checkpoints.offer();
  study_.context.phases.enter_round(round);
}

void Experiments::conclude(const Conclusion& conclusion) {
  const int round = conclusion.rounds;
  ResultsWriter& writer = study_.writer;
  for (const Site& site : study_.sites.hospitals) {
    writer.write_final({kLocalEnsemble, std::string(kVote), round, site, local_[site.client]});
  }
  const Ensemble& global = conclusion.global;
  writer.write_final({kGlobalEnsemble, std::string(kVote), round, study_.sites.all, global});
  writer.write_final_models(global, study_.federation.save(global, study_.context.weights));
  study_.context.phases.enter("save");
  study_.context.flush_timing();
}

}  // namespace fedbench::ensemble
