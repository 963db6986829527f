// Thousands of small federations diagnose from blood values as patients arrive.
// docs/surveillance.md describes the study.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.hpp"
#include "federation/trainers/packs.hpp"
#include "models/mlp.hpp"
#include "suites/averaging.hpp"
#include "suites/presets.hpp"
#include "suites/privacy_settings.hpp"
#include "suites/reading_settings.hpp"
#include "suites/surveillance/results_writer.hpp"
#include "suites/surveillance/summary.hpp"
#include "suites/target.hpp"
#include "suites/training_settings.hpp"
#include "suites/usage.hpp"

namespace fedbench {

void serialize(auto& archive, Cohort& x) {
  archive(x.features, x.values, x.labels, x.sites, x.site_of, x.groups, x.splits);
}

}  // namespace fedbench

namespace fedbench::surveillance {
namespace {

/// The synthetic cohort is the same under every seed, as a real one would be.
constexpr RandomKey kSyntheticCohortKey{};

Cohort cohort_of(const RunContext& context, const Options& options) try {
  if (!context.data.empty()) return read_cohort(context.data, options.reading);
  ReadingOptions made_up = options.reading;
  made_up.group_equal_rows = false;
  return parse_cohort(synthetic_cohort_csv(options.synthetic_patients, kSyntheticCohortKey),
                      made_up);
} catch (const InputError& error) {
  throw InputError("{}: {}", context.record.data, error.what());
}

/// Only rank 0 reads the file, which other nodes may not see.
Cohort load_cohort(const RunContext& context, const Options& options) {
  if (context.data.empty()) context.record.data = "a synthetic cohort";
  return from_rank_0(context.world, [&] {
    Cohort cohort = cohort_of(context, options);
    record_reading(context, cohort.notes, cohort.classes);
    context.record.data_checksum = cohort.checksum();
    return cohort;
  });
}

/// The patients that any client has at any step.
std::vector<std::int64_t> holding_sizes(const PackedPlan& plan) {
  std::set<std::int64_t> sizes;
  for (const SmallFederation& federation : plan.federations) {
    if (!plan.protocols[federation.protocol].has_private_steps()) continue;
    for (const RowRange& rows : federation.clients()) sizes.insert(rows.count);
  }
  return {sizes.begin(), sizes.end()};
}

void describe_study(const RunContext& context, const Outbreak& outbreak, const Options& options,
                    const PackedPlan& plan) {
  const Cohort& cohort = outbreak.cohort();
  if (!options.threshold) {
    context.note(
        "A model calls a patient positive above its own mean probability for the patients "
        "that it was trained on (threshold = \"auto\").");
  }
  if (!cohort.sites.empty()) {
    context.note(
        "Each site is one client, in place of `clients` and `partitions`. "
        "From client 0 on: {}.",
        fmt::join(cohort.sites, ", "));
  }
  const bool given = std::ranges::count(cohort.splits, Split::test) > 0;
  context.note(
      outbreak.draws() == 1 ? "All repeats share one test set, so their deviation leaves out the "
                              "luck of the split, and another seed may conclude otherwise."
      : given ? "Each repeat deals the training patients anew; the test set is the data's own."
              : "Each repeat draws its own test set, and deals the other patients anew.");
  if (!options.has_rivals) {
    context.note(
        "The models are not ranked against physical tests, since the defaults are those for "
        "COVID-19. For that disease, set "
        "tep.rivals=covid; for another, tep.antigen.youden and tep.pcr.youden, with their costs.");
  } else if (!context.data.empty() && context.settings.text("tep.rivals") == "covid") {
    context.note(
        "The rivals antigen and pcr are tests for COVID-19, and say nothing about another "
        "disease.");
  }
  if (options.has_rivals && !context.data.empty()) {
    std::vector<std::string> tests;
    const auto add = [&tests](const std::string& name, const Burden& burden) {
      tests.push_back(fmt::format("{} {:g} min, €{:g}, {:g} g", name, burden.minutes, burden.cost,
                                  burden.waste));
    };
    for (const Contender& test : options.physical_tests)
      add(fmt::format("{} (Youden {:g})", test.name, test.youden.front()), test.burden);
    add("a model", options.digital);
    context.note(
        "The ranking of tests weighs these, which are COVID-19's unless you have set tep.*: {}.",
        fmt::join(tests, "; "));
  }
  if (!options.steps.all) {
    context.note("Only the chosen `steps` are run, so the ranking of tests knows no others.");
  }
  for (int index = 0; index < std::ssize(outbreak.environments()); ++index) {
    if (std::ranges::count(outbreak.stages(), index, &Stage::environment) > 0) continue;
    const Environment& environment = outbreak.environments()[index];
    context.note("Not run, as it ends before the chosen `steps`: {} clients, {}.",
                 environment.shares.size(), environment.partition);
  }
  describe_protocols(context, options.methods);
  state_privacy(
      context.record, plan.protocols,
      "the preprocessing's statistics, an automatic threshold, the clients' sizes, the "
      "local and central baselines, or the sum of what the study's many federations release",
      holding_sizes(plan));
  double steps = 0;
  for (const SmallFederation& federation : plan.federations)
    steps += plan.planned_steps(federation);
  context.progress.say(fmt::format("{} models of {} to train, in {:.3g} client steps",
                                   plan.federations.size(), describe(plan.mlp.shape), steps));
}

void note_divergence(const RunContext& context, std::span<const FederationOutcome> outcomes) {
  for (const Health health : {Health::diverged, Health::overflow}) {
    const auto count = std::ranges::count(outcomes, health,
                                          [](const auto& one) { return one.scores.back().health; });
    if (count == 0) continue;
    context.note(
        "{} of the {} models {}. Their repeats are left out of the means.", count, outcomes.size(),
        health == Health::diverged ? "diverged" : "had an update too large for the exact sum");
  }
}

Metrics target_metrics(const BinaryScore& score) {
  const auto n = static_cast<double>(score.n);
  return {.diverged = score.diverged(),
          .tp = score.tp,
          .accuracy = (score.tp + score.tn) / n,
          .youden = score.youden(),
          .auc = score.auc,
          .commonest_share = std::max(score.tp + score.fn, score.tn + score.fp) / n};
}

/// For the last step of each environment.
void write_last_usage(const RunContext& context, const Outbreak& outbreak, const Trials& trials,
                      std::span<const FederationOutcome> outcomes) {
  const Target target(context.settings);
  for (std::size_t index = 0; index < outcomes.size(); ++index) {
    const Trial& trial = trials.list[index];
    const int environment = outbreak.stages()[trial.stage].environment;
    if (trial.stage + 1 < std::ssize(outbreak.stages()) &&
        outbreak.stages()[trial.stage + 1].environment == environment)
      continue;
    const Protocol& protocol = trials.plan.protocols[trial.method];
    const Environment& own = outbreak.environments()[environment];
    const std::string label =
        fmt::format("{}, {} clients, {}", protocol.method, own.shares.size(), own.partition);
    for (int round = 0; const Usage& usage : outcomes[index].usage) {
      const double score = target.score(target_metrics(outcomes[index].scores[round++]));
      write_usage(context.record, {label, trial.repeat, round, "test", score}, usage,
                  protocol.system.has_clock, protocol.secure_aggregation);
    }
  }
}

/// The target is for the mean of the repeats, at the last step of the first environment.
void follow_target(const RunContext& context, const Options& options, const Outbreak& outbreak,
                   const Trials& trials, std::span<const FederationOutcome> outcomes) {
  const Target target(context.settings);
  const auto stage = std::ranges::count(outbreak.stages(), outbreak.stages().front().environment,
                                        &Stage::environment) -
                     1;
  std::vector<std::vector<Metrics>> rounds(options.rounds);
  for (std::size_t index = 0; index < outcomes.size(); ++index) {
    const Protocol& method = options.methods[trials.list[index].method];
    if (trials.list[index].stage != stage || !is_federated(method) ||
        !target.is_for(method.method, "test"))
      continue;
    if (!outcomes[index].finished()) return;
    for (auto round = rounds.begin(); const BinaryScore& score : outcomes[index].scores)
      (round++)->push_back(target_metrics(score));
  }
  for (int round = 0; round < options.rounds && !rounds[round].empty(); ++round)
    target.reach(context, round + 1, rounds[round]);
}

class SurveillanceStudy final : public Study {
 public:
  explicit SurveillanceStudy(RunContext& context)
      : context_(context),
        options_(read_options(context.settings, context.data.empty())),
        cohort_(load_cohort(context, options_)) {}

  void plan() override {
    const MlpPlan mlp = read_mlp(context_.settings, std::ssize(cohort_.features));
    outbreak_.emplace(cohort_, options_, context_.settings);
    for (const Environment& environment : outbreak_->environments()) {
      const std::int64_t clients = std::ssize(environment.shares);
      const std::int64_t empty = std::ranges::count_if(environment.shares, &SampleIndices::empty);
      for (const Protocol& method : options_.methods) {
        check_protocol(context_, method.for_clients(clients), WeightLayout(mlp.shape), clients,
                       clients - empty);
      }
    }
    trials_ = plan_trials(*outbreak_, options_, mlp);
    for (const Protocol& method : trials_.plan.protocols)
      check_sample_privacy(context_, method, holding_sizes(trials_.plan));
    writer_.emplace(context_.record, *outbreak_, options_, trials_);
  }

  [[nodiscard]] std::vector<std::string> dry_run_notes() const override {
    return {fmt::format("{} models of {} are trained, on up to {} patients.", trials_.list.size(),
                        fedbench::describe(trials_.plan.mlp.shape),
                        cohort_.patients() - std::ssize(outbreak_->test())),
            "At worst, none diverges, and every client trains in every round.",
            "Models are placed in packs, so a rank's jobs below are packs."};
  }

  std::unique_ptr<Algorithm> make_algorithm(Executor& executor) override {
    executor.need(
        table_need(outbreak_->table_cells(), "lower repeats or rounds, or raise step_patients"));
    const auto after_stage = [this] {
      if (context_.world.rank() == 0)
        follow_target(context_, options_, *outbreak_, trials_, outcomes_);
    };
    return std::make_unique<Packs>(trials_.plan, context_.settings.real("run.steps_between_saves"),
                                   outcomes_, after_stage, executor);
  }

  void describe() override {
    describe_study(context_, *outbreak_, options_, trials_.plan);
    if (context_.world.rank() == 0) writer_->write_setting();
  }

  void publish() override { writer_->write_scores(outcomes_); }

  void finish() override {
    if (options_.has_rivals) writer_->write_tep(outcomes_);
    writer_->write_site_scores(outcomes_);
    writer_->write_weights(outcomes_, context_.weights);
    write_last_usage(context_, *outbreak_, trials_, outcomes_);
    note_divergence(context_, outcomes_);
  }

 private:
  RunContext& context_;
  Options options_;
  Cohort cohort_;
  std::optional<Outbreak> outbreak_;
  Trials trials_;
  std::optional<ResultsWriter> writer_;
  std::vector<FederationOutcome> outcomes_;
};

const Registry<Suite> kSuite(
    {.name = "surveillance",
     .summary = "Thousands of small federations diagnose from blood values as patients arrive",
     .paper = "Enhancing pandemic surveillance and testing: a simulation modeling study utilizing "
              "german multicenter data with federated machine learning",
     .declare = declare_settings,
     .presets = embedded_presets("surveillance"),
     .make = make_study<SurveillanceStudy>,
     .summarise = summarise});

}  // namespace
}  // namespace fedbench::surveillance
