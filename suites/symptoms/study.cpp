#include "suites/symptoms/study.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <string>
#include <vector>

#include "federation/streaming_fedavg.hpp"
#include "models/mlp.hpp"
#include "models/safetensors.hpp"
#include "suites/idle_settings.hpp"
#include "suites/privacy_settings.hpp"
#include "suites/reading_settings.hpp"
#include "suites/symptoms/forecast.hpp"
#include "suites/symptoms/options.hpp"
#include "suites/symptoms/results_writer.hpp"
#include "suites/symptoms/summary.hpp"
#include "suites/target.hpp"

namespace fedbench::symptoms {
namespace {

void note_left_out(RunContext& context, const std::vector<std::string>& phrases) {
  constexpr std::size_t kMaxListed = 100;
  if (phrases.empty()) return;
  const auto listed = std::span(phrases).first(std::min(phrases.size(), kMaxListed));
  context.note(fmt::format(
      "Left out, with no known word: {}{}.", fmt::join(listed, "; "),
      listed.size() == phrases.size()
          ? ""
          : fmt::format("; and {} more in the table left_out", phrases.size() - listed.size())));
}

void describe_data(RunContext& context, const Options& options, const Corpus& corpus) {
  Record& record = context.record;
  if (record.synthetic) record.data = "synthetic word vectors, from hashed character n-grams";
  record.data_checksum = corpus.checksum();
  context.note(
      fmt::format("The people are simulated from {}. The corpus has {} symptoms: those, and {}.",
                  options.prevalence.empty() ? "the paper's Table 3" : options.prevalence.string(),
                  corpus.size(),
                  options.corpus.empty() ? "a built-in, synthetic list" : options.corpus.string()));
  note_left_out(context, corpus.left_out);
  if (!corpus.merged.empty()) {
    context.note(fmt::format("Merged into a phrase of the same known words: {} (table left_out).",
                             corpus.merged.size()));
  }
  const auto uses_laplace = [](const Experiment& experiment) {
    return experiment.reporting.draw == Draw::laplace;
  };
  if (std::ranges::any_of(options.experiments, uses_laplace)) {
    context.note(
        "The Laplace draw's epsilon is a setting of the simulation, not a privacy guarantee.");
  }
  write_corpus(record, corpus);
}

/// Federations of one simulation share their people and their orders of examples, so that they
/// differ only by their reporting. Their privacy noise is independent.
StreamedFederation federation_of(const Experiment& experiment, const Survey& survey,
                                 RandomKey key) {
  const Reporting& reporting = experiment.reporting;
  return {.source = &survey,
          .training_key = key.with("order").with(experiment.simulation.name),
          .privacy_key = key.with("privacy")
                             .with(experiment.simulation.name)
                             .with(name_of(reporting.draw))
                             .with(std::bit_cast<std::int64_t>(reporting.noise))
                             .with(std::bit_cast<std::int64_t>(reporting.epsilon))};
}

void record_round(RunContext& context, const Options& options, const Corpus& corpus,
                  const MlpShape& shape, const StreamingFedAvg& federations, int round) {
  const std::string_view method = options.privacy.enabled() ? "dp_fedavg" : "fedavg";
  for (int index = 0; index < std::ssize(options.experiments); ++index) {
    const StreamedRound& work = federations.last_round(index);
    const std::vector<float> scores = federations.predict(index);
    const Row row = write_round(context.record, corpus, method,
                                {options.experiments[index], round, work, scores});
    if (const Target target(context.settings); index == 0 && target.is_for("fedavg", "test")) {
      const Metrics metrics = measure_against_corpus(scores, corpus.prevalences());
      target.reach(context, round, {&metrics, 1});
    }
    if (round < options.rounds) continue;
    const std::vector<float> model = federations.model(index);
    const std::string file =
        work.diverged ? "" : context.weights.put(write_safetensors(mlp_tensors(shape, model)));
    context.record.results["final"].append(row + Row{{"sha256", file}});
  }
}

void check_settings(const Options& options, const RunContext& context) {
  std::vector<Dependence> dependences;
  for (const char* name : {"I", "II", "III", "IV"}) {
    dependences.push_back(
        needs_listed(context.settings, fmt::format("simulation.{}.", name), name, "simulations"));
  }
  refuse_idle_settings(context, dependences, {"fedavg"});
  for (const Experiment& experiment : options.experiments) {
    require_small_delta(context, options.privacy, experiment.simulation.clients);
  }
}

void run(RunContext& context) {
  PhaseLog& phases = context.phases;
  phases.enter("load");
  const RandomKey key{context.seed};
  const Options options = read_options(context.settings);
  check_settings(options, context);
  context.world.set_deadline(options.deadline);
  const Corpus corpus = load_corpus({.vectors = context.data,
                                     .prevalence = options.prevalence,
                                     .phrases = options.corpus,
                                     .reading = read_reading_options(context.settings)},
                                    context.world);
  const MlpShape shape = mlp_shape(corpus.dimension, options.hidden);
  check_size(options, context.settings, corpus, shape);
  describe_data(context, options, corpus);
  context.accept_inputs();
  if (!go_ahead(context, options, corpus, shape)) return;

  const ChosenCollectives server =
      choose_collectives(options.collectives, context.world, context.device);
  context.note(fmt::format("Federations: {}, of a {} network. Collectives: {}.",
                           options.experiments.size(), describe(shape), server.description));
  state_privacy(context.record, options.privacy, options.rounds,
                "the record's counts of clients, reports and steps");

  const std::vector<float> start = initial_mlp(shape, key.with("start"), MlpStart::torch);
  StreamingPlan plan{.shape = shape,
                     .schedule = options.schedule,
                     .features = corpus.features,
                     .start = start,
                     .privacy = options.privacy};
  std::vector<Survey> surveys;
  surveys.reserve(options.experiments.size());  // The plan points into it.
  for (const Experiment& experiment : options.experiments) {
    surveys.emplace_back(corpus, experiment.simulation, experiment.reporting,
                         key.with("survey").with(experiment.simulation.name));
    plan.federations.push_back(federation_of(experiment, surveys.back(), key));
  }
  StreamingFedAvg federations(
      std::move(plan),
      {context.world, *server.collectives, context.device, phases, context.checkpoints,
       chunk_limits(context.device.info(), server.ranks_on_device, context.threads, shape)});

  phases.enter("save");
  context.checkpoints.on_save([&] { federations.save_state(); });
  context.begin();

  for (int round = federations.rounds_done() + 1; round <= options.rounds; ++round) {
    phases.enter_round(round);
    const double work = federations.examples_per_round();
    context.progress.begin(fmt::format("round {} of {}", round, options.rounds), work,
                           work * (options.rounds - round));
    federations.run_round([&](double examples) { context.progress.advance(examples); });
    phases.enter("evaluate");
    if (context.world.rank() == 0)
      record_round(context, options, corpus, shape, federations, round);
    phases.enter("save");
    context.flush_timing();
    if (round < options.rounds) context.checkpoints.offer();
  }
}

}  // namespace

Suite suite() {
  return {.name = "symptoms",
          .summary = "Up to 100,000 clients report symptoms, and a classifier finds the disease's",
          .paper =
              "FedPandemic: a cross-device federated learning approach towards elementary "
              "prognosis of diseases during a pandemic",
          .run = run,
          .summarise = summarise};
}

}  // namespace fedbench::symptoms
