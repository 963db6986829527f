#include "suites/ensemble/experiments.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>

#include "suites/ensemble/tables.hpp"
#include "suites/imaging/model_settings.hpp"
#include "suites/target.hpp"
#include "suites/usage.hpp"

namespace fedbench::ensemble {

std::vector<TrainingJob> Design::jobs(std::span<const Member> starts, int round,
                                      RandomKey seed) const {
  std::vector<Site> places = sites.hospitals;
  if (round == 1 && options.baselines) places.push_back(sites.all);
  std::vector<TrainingJob> all;
  for (const Site& site : places) {
    const RandomKey key = seed.with("train").with(round).with(site.client);
    for (std::int64_t index = 0; const Member& start : starts) {
      // In round 1 a network trains alike whichever others are listed beside it.
      const RandomKey own =
          round == 1 ? key.with(options.models[start.model].architecture) : key.with(index++);
      all.push_back({site.client, start, site.train, site.selection, site.test, own, 1,
                     options.schedule.factor(round, options.max_rounds)});
    }
  }
  return all;
}

Experiments::Experiments(const Design& design, RunContext& context, Executor& executor)
    : design_(design),
      context_(context),
      trainer_(design.plan, design.options.member_bytes, HUGE_VAL, executor),
      writer_(context.record, design.plan, design.sites, trainer_.scores(),
              context.settings.flag("record.names")),
      clock_(design.system, design.plan, RandomKey{context.settings.seed()}) {
  starts_ = trainer_.create([&](int index) {
    const FederatedModel& model = design.plan.models[index];
    return starting_weights(
        model.graph, design.checkpoints[index],
        RandomKey{context.settings.seed()}.with("start").with(model.spec.architecture));
  });
  if (!context.checkpoints.resumes()) return;
  trainer_.restore_state();
  context.checkpoints.load("standing", [this](Archive& archive) { fields(archive); });
}

void Experiments::fields(Archive& archive) {
  state_.fields(archive);
  if (design_.system.has_clock) clock_.fields(archive);
}

void Experiments::step() {
  const std::optional<Conclusion> conclusion = run_round(*this, design_.options.max_rounds, state_);
  done_ = conclusion.has_value();
  if (conclusion) conclude(*conclusion);
}

void Experiments::save() {
  trainer_.save_state();
  if (context_.world.rank() != 0) return;
  context_.checkpoints.put("standing", [this](Archive& archive) { fields(archive); });
}

/// The cost of all the rounds that may follow, on members of this round's mean cost, with the
/// ensemble as large as its limit, or else as it is now.
double Experiments::later_cost(std::span<const TrainingJob> jobs, int round) const {
  double cost = 0;
  double members = 0;
  for (const TrainingJob& job : jobs) {
    if (job.client != kServer) cost += trainer_.cost(job);
    if (job.client == 0) ++members;
  }
  const Options& options = design_.options;
  const double limit = options.average || options.max_members == 0 ? members : options.max_members;
  return cost / members * limit * (options.max_rounds - round);
}

std::vector<Trained> Experiments::train(std::span<const Member> starts, int round) {
  const std::vector<TrainingJob> jobs = design_.jobs(starts, round, {context_.settings.seed()});
  double cost = 0;
  for (const TrainingJob& job : jobs) cost += trainer_.cost(job);
  Progress& progress = context_.progress;
  progress.begin(fmt::format("round {} of at most {}, {} networks", round,
                             design_.options.max_rounds, jobs.size()),
                 cost, later_cost(jobs, round));
  auto trained = trainer_.train(jobs);
  progress.end();
  writer_.write_jobs(round, jobs, trained);
  if (design_.system.has_clock) clock_.note_training(jobs, trained, state_.kept);
  return trained;
}

std::vector<Candidate> Experiments::write_architectures(std::string_view method, const Site& site,
                                                        std::span<const Trained> trained) {
  std::vector<Candidate> candidates;
  for (const ModelSpec& spec : design_.options.models) {
    const Trained& one = trained[candidates.size()];
    const Entry entry{method, spec.architecture, 1, site, one.model, one.epochs};
    candidates.push_back(writer_.write_candidate(entry));
    if (site.client == kServer) writer_.write_final(entry);
  }
  return candidates;
}

void Experiments::write_baselines(std::span<const Trained> trained) {
  const Site& all = design_.sites.all;
  const std::vector<Candidate> each = write_architectures(kCentral, all, trained);
  for (const Entry& entry :
       {Entry{kCentralTopTwo, std::string(kVote), 1, all, vote_of(best_of(each))},
        Entry{kCentralAll, std::string(kVote), 1, all, vote_of(each)}}) {
    writer_.write_candidate(entry);
    writer_.write_final(entry);
  }
}

std::vector<std::vector<Candidate>> Experiments::train_architectures() {
  const std::vector<Trained> trained = train(starts_, 1);
  std::span<const Trained> rest = trained;
  std::vector<std::vector<Candidate>> candidates;
  for (const Site& site : design_.sites.hospitals) {
    candidates.push_back(write_architectures(kLocal, site, rest));
    rest = rest.subspan(design_.options.models.size());
  }
  if (design_.options.baselines) write_baselines(rest);
  return candidates;
}

std::vector<Candidate> Experiments::fine_tune(const Ensemble& global, int round) {
  std::vector<Member> starts(global.size());
  std::ranges::transform(global, starts.begin(), &Voter::member);
  const std::vector<Trained> trained = train(starts, round);
  std::vector<Candidate> candidates;
  auto next = trained.begin();
  for (const Site& site : design_.sites.hospitals) {
    Ensemble tuned;
    std::vector<double> losses;
    for (const Voter& voter : global) {
      const Ensemble& model = next++->model;
      if (model.empty()) continue;
      tuned.push_back({model.front().member, voter.weight});
      losses.push_back(trainer_.scores().metrics(model, site.selection).loss);
    }
    candidates.push_back(
        writer_.write_candidate({kFineTuned, fmt::format("global_r{}", round - 1), round, site,
                                 trim(tuned, losses, design_.members_per_slot)}));
  }
  return candidates;
}

Ensemble Experiments::close_round(int round, std::span<const Kept> kept, Ensemble vote) {
  // A checkpoint may be taken while it predicts, and this is then called again: so rows come after.
  Ensemble global = design_.options.average ? trainer_.average(vote, health_) : vote;
  trainer_.keep_only(std::vector{std::move(vote), global});
  trainer_.predict(global, design_.sites.all.test);

  local_.clear();
  int changed = 0;
  for (const Site& site : design_.sites.hospitals) {
    const Kept& own = kept[site.client];
    local_.push_back(vote_of(own));
    changed += static_cast<int>(std::ranges::count(own, round, &Candidate::round) > 0);
    writer_.write_kept(round, site.client, own);
    writer_.write_candidate({kLocalEnsemble, std::string(kVote), round, site, local_.back()});
  }
  const bool has_clock = design_.system.has_clock;
  if (has_clock) clock_.close_round(round, kept);
  const Metrics metrics =
      writer_.write_test({kGlobalEnsemble, std::string(kVote), round, design_.sites.all, global, -1,
                          health_, has_clock ? clock_columns(clock_.usage) : Row{}});
  const Target target(context_.settings);
  if (target.is_for(kGlobalEnsemble, "test")) target.reach(context_, round, {&metrics, 1});
  if (has_clock)
    write_usage(context_.record,
                {std::string(kGlobalEnsemble), 0, round, "test", target.score(metrics)},
                clock_.usage, true);
  context_.progress.say(fmt::format(
      "round {}: {} of {} hospitals kept a new model; the global ensemble of {} has test accuracy "
      "{:.4f} and AUC {:.4f}",
      round, changed, kept.size(), global.size(), metrics.accuracy, metrics.auc));

  return global;
}

void Experiments::conclude(const Conclusion& conclusion) {
  const int round = conclusion.rounds;
  for (const Site& site : design_.sites.hospitals) {
    writer_.write_final({kLocalEnsemble, std::string(kVote), round, site, local_[site.client]});
  }
  const Ensemble& global = conclusion.global;
  writer_.write_final(
      {kGlobalEnsemble, std::string(kVote), round, design_.sites.all, global, -1, health_});
  writer_.write_final_models(global, trainer_.save(global, context_.weights));
  if (conclusion.ending == Ending::diverged) {
    return context_.note("The global ensemble {} in round {}, so there are no final weights.",
                         health_ == Health::overflow ? "overflowed the exact sum" : "diverged",
                         round);
  }
  context_.note("Stopped after round {}: {}.", round,
                conclusion.ending == Ending::no_change ? "no hospital changed its models"
                                                       : "max_rounds was reached");
}

}  // namespace fedbench::ensemble
