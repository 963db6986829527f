#include "suites/surveillance/study.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.hpp"
#include "federation/packed_loop.hpp"
#include "models/mlp.hpp"
#include "mpi/message.hpp"
#include "suites/idle_settings.hpp"
#include "suites/privacy_settings.hpp"
#include "suites/reading_settings.hpp"
#include "suites/surveillance/forecast.hpp"
#include "suites/surveillance/results_writer.hpp"
#include "suites/surveillance/summary.hpp"
#include "suites/target.hpp"

namespace fedbench::surveillance {
namespace {

/// As a real cohort would be, it is the same under every seed.
constexpr RandomKey kSyntheticCohortKey{};
constexpr const char* kStudy = "study";

Cohort cohort_of(const RunContext& context, const Options& options) try {
  if (!context.data.empty()) return read_cohort(context.data, options.reading);
  ReadingOptions made_up = options.reading;
  made_up.group_equal_rows = false;
  return parse_cohort(synthetic_cohort_csv(options.synthetic_patients, kSyntheticCohortKey),
                      made_up);
} catch (const InputError& error) {
  throw InputError(fmt::format("{}: {}", context.record.data, error.what()));
}

/// Only rank 0 reads the file, which other nodes may not see.
Cohort load_cohort(const RunContext& context, const Options& options) {
  if (context.data.empty()) context.record.data = "a synthetic cohort";
  Cohort cohort;
  MessageWriter writer;
  context.world.together([&] {
    if (context.world.rank() != 0) return;
    cohort = cohort_of(context, options);
    record_reading(context, cohort.notes, cohort.classes);
    context.record.data_checksum = cohort.checksum();
    if (context.world.size() == 1) return;
    writer.write(cohort.features, cohort.values, cohort.labels, cohort.sites, cohort.site_of,
                 cohort.groups, cohort.splits);
  });
  const std::string message = context.world.broadcast_text(writer.bytes());
  if (context.world.rank() != 0) {
    MessageReader(message).read(cohort.features, cohort.values, cohort.labels, cohort.sites,
                                cohort.site_of, cohort.groups, cohort.splits);
  }
  return cohort;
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
        fmt::format("Each site is one client, in place of `clients` and `partitions`. "
                    "From client 0 on: {}.",
                    fmt::join(cohort.sites, ", ")));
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
        fmt::format("TEP weighs these, which are COVID-19's unless you have set tep.*: {}.",
                    fmt::join(tests, "; ")));
  }
  if (!options.steps.all) {
    context.note("Only the chosen `steps` are run, so TEP and the warm-up know no others.");
  }
  for (int index = 0; index < std::ssize(outbreak.environments()); ++index) {
    if (std::ranges::count(outbreak.stages(), index, &Stage::environment) > 0) continue;
    const Environment& environment = outbreak.environments()[index];
    context.note(fmt::format("Not run, as it ends before the chosen `steps`: {} clients, {}.",
                             environment.shares.size(), environment.partition));
  }
  state_privacy(context.record, options.privacy, options.rounds,
                "the preprocessing's statistics, an automatic threshold, the clients' sizes, the "
                "local and central "
                "baselines, or the sum of what the study's many federations release");
  double steps = 0;
  for (const SmallFederation& federation : plan.federations)
    steps += plan.planned_steps(federation);
  context.progress.say(fmt::format("{} models of {} to train, in {:.3g} client steps",
                                   plan.federations.size(), describe(plan.shape), steps));
}

void note_divergence(const RunContext& context, std::span<const FederationOutcome> outcomes) {
  const auto diverged = std::ranges::count_if(
      outcomes, [](const FederationOutcome& outcome) { return outcome.scores.back().diverged(); });
  if (diverged == 0) return;
  context.note(fmt::format("{} of the {} models diverged. Their repeats are left out of the means.",
                           diverged, outcomes.size()));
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
    const StudyMethod& method = options.methods[trials.list[index].method];
    if (trials.list[index].stage != stage || !method.federated() ||
        !target.is_for(method.name, "test"))
      continue;
    if (!outcomes[index].finished()) return;
    for (auto round = rounds.begin(); const BinaryScore& score : outcomes[index].scores) {
      const auto n = static_cast<double>(score.n);
      (round++)->push_back(
          {.diverged = score.diverged(),
           .tp = score.tp,
           .accuracy = (score.tp + score.tn) / n,
           .youden = score.youden(),
           .auc = score.auc,
           .commonest_share = std::max(score.tp + score.fn, score.tn + score.fp) / n});
    }
  }
  for (int round = 0; round < options.rounds && !rounds[round].empty(); ++round)
    target.reach(context, round + 1, rounds[round]);
}

void check_settings(const RunContext& context, const Options& options) {
  const Settings& settings = context.settings;
  std::vector<std::string> federated;
  for (const StudyMethod& method : options.methods) {
    if (method.federated()) federated.push_back(method.name);
  }
  refuse_idle_settings(
      context,
      {needs_listed(settings, "fedadam.", "fedadam", "methods"),
       needs_listed(settings, "fedyogi.", "fedyogi", "methods"),
       {{"clients", "partitions"},
        settings.text("data.site").empty() || settings.text("data.site") == kNoColumn,
        "a run without data.site"},
       {{"data.synthetic_patients"}, context.data.empty(), "a run without --data"},
       {{"tep."},
        options.has_rivals,
        "rivals: tep.rivals=covid, or your own tep.antigen.youden and tep.pcr.youden"}},
      federated);
}

void run_study(RunContext& context) {
  PhaseLog& phases = context.phases;
  Checkpointer& checkpoints = context.checkpoints;
  phases.enter("scan");
  const Options options = read_options(context.settings, context.data.empty());
  check_settings(context, options);
  World& world = context.world;
  world.set_deadline(Seconds(options.deadline_seconds));
  const Cohort cohort = load_cohort(context, options);
  context.accept_inputs();
  const Outbreak outbreak(cohort, options, context.settings);
  for (const Environment& environment : outbreak.environments()) {
    require_small_delta(context, options.privacy, std::ssize(environment.shares));
  }
  const Trials trials = plan_trials(outbreak, options);
  if (!go_ahead(context, options, outbreak, trials)) return;

  const DeviceKind device = context.device.info().kind;
  const int workers = worker_count(options, context.threads, device);
  WorkerPool pool(context.device, context.stream_options, workers);
  PackedLoop loop(trials.plan, options.steps_between_saves, world, pool, device, phases,
                  checkpoints);
  const auto earlier_waves =
      checkpoints.resumes() ? static_cast<int>(checkpoints.load(kStudy).integer("waves")) : 0;

  phases.enter("save");
  const bool writes = world.rank() == 0;
  ResultsWriter writer(context.record, outbreak, options, trials);
  describe_study(context, outbreak, options, trials.plan);
  if (writes) writer.write_setting();
  int waves = earlier_waves;
  checkpoints.on_save([&] {
    loop.save_state();
    if (!writes) return;
    writer.write_scores(loop.outcomes());
    Snapshot study;
    study.put_integer("waves", waves);
    checkpoints.put(kStudy, study);
  });
  context.begin();

  for (const std::size_t all = earlier_waves + loop.waves(); !loop.done();) {
    phases.enter_round(waves + 1);
    context.progress.begin(all == 1 ? "training" : fmt::format("wave {} of {}", waves + 1, all),
                           loop.next_steps(), loop.later_steps());
    loop.run_wave([&](double steps) { context.progress.advance(steps); });
    context.progress.end();
    phases.enter("save");
    if (writes) follow_target(context, options, outbreak, trials, loop.outcomes());
    if (writes && loop.done()) {
      writer.write_scores(loop.outcomes());
      if (options.has_rivals) writer.write_tep(loop.outcomes());
      writer.write_site_scores(loop.outcomes());
      writer.write_weights(loop.outcomes(), context.weights);
      note_divergence(context, loop.outcomes());
    }
    context.flush_timing();
    ++waves;
    if (!loop.done()) checkpoints.offer();
  }
}

}  // namespace

Suite suite() {
  return {.name = "surveillance",
          .summary = "Thousands of small federations diagnose from blood values as patients arrive",
          .paper =
              "Enhancing pandemic surveillance and testing: a simulation modeling study utilizing "
              "german multicenter data with federated machine learning",
          .run = run_study,
          .summarise = summarise};
}

}  // namespace fedbench::surveillance
