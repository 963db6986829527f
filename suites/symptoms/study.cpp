// Clients report symptoms, and a classifier finds the disease's. docs/symptoms.md describes the
// study.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <string>
#include <vector>

#include "federation/trainers/streaming_trainer.hpp"
#include "models/mlp.hpp"
#include "models/safetensors.hpp"
#include "suites/averaging.hpp"
#include "suites/presets.hpp"
#include "suites/privacy_settings.hpp"
#include "suites/reading_settings.hpp"
#include "suites/symptoms/options.hpp"
#include "suites/symptoms/results_writer.hpp"
#include "suites/symptoms/summary.hpp"
#include "suites/target.hpp"
#include "suites/training_settings.hpp"
#include "suites/usage.hpp"

namespace fedbench::symptoms {
namespace {

void note_left_out(RunContext& context, const std::vector<std::string>& phrases) {
  constexpr std::size_t kMaxListed = 100;
  if (phrases.empty()) return;
  const auto listed = std::span(phrases).first(std::min(phrases.size(), kMaxListed));
  context.note("Left out, with no known word: {}{}.", fmt::join(listed, "; "),
               listed.size() == phrases.size() ? ""
                                               : fmt::format("; and {} more in the table left_out",
                                                             phrases.size() - listed.size()));
}

void describe_data(RunContext& context, const Options& options, const Corpus& corpus) {
  Record& record = context.record;
  if (record.synthetic) record.data = "synthetic word vectors, from hashed character n-grams";
  record.data_checksum = corpus.checksum();
  context.note(
      "The people are simulated from {}. The corpus has {} symptoms: those, and {}.",
      options.prevalence.empty() ? "the paper's COVID-19 prevalences" : options.prevalence.string(),
      corpus.size(),
      options.corpus.empty() ? "a built-in, synthetic list" : options.corpus.string());
  note_left_out(context, corpus.left_out);
  if (!corpus.merged.empty()) {
    context.note("Merged into a phrase of the same known words: {} (table left_out).",
                 corpus.merged.size());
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

/// Federations of one simulation share their people, their orders of examples and their sampling,
/// so that they differ only by their reporting and their method. Each reporting has its own privacy
/// noise.
Federation federation_of(const Experiment& experiment, const Corpus& corpus, RandomKey key) {
  const auto& [simulation, reporting] = experiment;
  return {.clients = std::make_shared<Survey>(corpus, simulation, reporting,
                                              key.with("survey").with(simulation.name)),
          .order_key = key.with("order").with(simulation.name),
          .sampling_key = key.with("sampling").with(simulation.name),
          .privacy_key = key.with("privacy")
                             .with(simulation.name)
                             .with(name_of(reporting.draw))
                             .with(std::bit_cast<std::int64_t>(reporting.noise))
                             .with(std::bit_cast<std::int64_t>(reporting.epsilon))};
}

class SymptomsStudy final : public Study {
 public:
  explicit SymptomsStudy(RunContext& context)
      : context_(context),
        options_(read_options(context.settings)),
        corpus_(load_corpus({context.data, options_.prevalence, options_.corpus,
                             read_reading_options(context.settings)},
                            context.world)) {
    describe_data(context, options_, corpus_);
  }

  void plan() override {
    const RandomKey key{context_.settings.seed()};
    const MlpPlan mlp = read_mlp(context_.settings, corpus_.dimension);
    check_size(options_, context_.settings, corpus_, mlp.shape);
    plan_ = {mlp, corpus_.features, initial_mlp(mlp.shape, key.with("start"), MlpStart::torch),
             options_.protocols};
    for (const Experiment& experiment : options_.experiments) {
      const std::int64_t clients = experiment.simulation.clients;
      for (const Protocol& protocol : plan_.protocols) {
        check_protocol(context_, protocol, WeightLayout(mlp.shape), clients, clients);
      }
      plan_.federations.push_back(federation_of(experiment, corpus_, key));
      plan_.labels.push_back("simulation " + experiment.simulation.name);
    }
  }

  [[nodiscard]] std::vector<std::string> dry_run_notes() const override {
    return {fmt::format("Federations of simulated people: {}, each of a {} network on {} symptoms.",
                        federations(), fedbench::describe(plan_.mlp.shape), corpus_.size()),
            "At worst, none diverges, and each has six standard deviations more reports than "
            "expected."};
  }

  std::unique_ptr<Algorithm> make_algorithm(Executor& executor) override {
    executor.need(table_need(1.0 * federations() * options_.rounds * (9 * corpus_.size() + 40),
                             "lower rounds, or list fewer simulations or noise levels"));
    const auto report = [this](const StreamedRound& round) { record_round(round); };
    return std::make_unique<fedbench::Simulation>(
        std::make_unique<StreamingTrainer>(plan_, report, executor), executor);
  }

  void describe() override {
    context_.note("Federations: {}, of a {} network.", federations(),
                  fedbench::describe(plan_.mlp.shape));
    describe_protocols(context_, plan_.protocols);
    state_privacy(context_.record, plan_.protocols,
                  plan_.protocols.size() == 1
                      ? "the record's counts of clients, reports and steps"
                      : "the record's counts, or several methods taken together");
  }

 private:
  [[nodiscard]] int federations() const {
    return static_cast<int>(plan_.federations.size() * plan_.protocols.size());
  }

  void record_round(const StreamedRound& round) const {
    const Row row = write_round(context_.record, corpus_, options_, round);
    const Metrics metrics = measure_against_corpus(round.scores, corpus_.prevalences());
    const Target target(context_.settings);
    if (round.federation == 0 && target.is_for(plan_.protocols[round.protocol].method, "test")) {
      target.reach(context_, round.round, {&metrics, 1});
    }
    if (const Protocol& protocol = plan_.protocols[round.protocol]; protocol.is_timed()) {
      const Reporting& reporting = options_.experiments[round.federation].reporting;
      std::string label =
          fmt::format("{}, {}, noise {:g}, {}", protocol.method, plan_.labels[round.federation],
                      reporting.noise, name_of(reporting.draw));
      if (reporting.draw == Draw::laplace) label += fmt::format(" {:g}", reporting.epsilon);
      write_usage(context_.record, {label, 0, round.round, "test", target.score(metrics)},
                  round.usage, protocol.system.has_clock, protocol.secure_aggregation);
    }
    if (round.round < options_.rounds) return;
    const std::string file =
        metrics.diverged
            ? ""
            : context_.weights.put(write_safetensors(mlp_tensors(plan_.mlp.shape, round.weights)));
    context_.record.results["final"].append(row + Row{{"sha256", file}});
  }

  RunContext& context_;
  Options options_;
  Corpus corpus_;
  StreamingPlan plan_;
};

const Registry<Suite> kSuite(
    {.name = "symptoms",
     .summary = "Up to 100,000 clients report symptoms, and a classifier finds the disease's",
     .paper = "FedPandemic: a cross-device federated learning approach towards elementary "
              "prognosis of diseases during a pandemic",
     .declare = declare_settings,
     .presets = embedded_presets("symptoms"),
     .make = make_study<SymptomsStudy>,
     .summarise = summarise});

}  // namespace
}  // namespace fedbench::symptoms
