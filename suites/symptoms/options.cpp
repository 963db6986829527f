#include "suites/symptoms/options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "models/mlp.hpp"
#include "suites/privacy_settings.hpp"
#include "suites/run_settings.hpp"
#include "suites/scale.hpp"

namespace fedbench::symptoms {
namespace {

constexpr int kMaxClients = 1'000'000'000;
constexpr double kMaxEpsilon = 1e6;
/// One client's people times the table's symptoms. Each pair can make two 4-byte examples.
constexpr std::int64_t kMaxDrawsOfClient = 32'000'000;
constexpr double kMaxScores = 10'000'000;
constexpr double kMaxWeights = 10'000'000;

std::string people_key(const std::string& simulation) {
  return fmt::format("simulation.{}.people", simulation);
}

Simulation read_simulation(const Settings& settings, const std::string& name) {
  const std::vector<int> people = settings.integers(people_key(name), 1);
  if (people.empty() || people.size() > 2 || people.front() > people.back()) {
    settings.refuse(people_key(name), "must be one number, or the least and the most, as [2, 12]");
  }
  return {
      .name = name,
      .clients = read_scaled(settings, fmt::format("simulation.{}.clients", name), 1, kMaxClients),
      .least_people = people.front(),
      .most_people = people.back()};
}

/// The noise sweep, then the Laplace sweep.
std::vector<Reporting> read_reportings(const Settings& settings) {
  const std::string name = settings.choice("draw", {"uniform", "normal", "laplace"});
  const Draw draw = name == "uniform"  ? Draw::uniform
                    : name == "normal" ? Draw::normal
                                       : Draw::laplace;
  const double epsilon = settings.positive("epsilon", kMaxEpsilon);
  if (draw != Draw::laplace && epsilon != 1) {
    settings.refuse("epsilon",
                    "needs draw = \"laplace\". The Laplace sweep takes `epsilons`, and DP-FedAvg "
                    "takes privacy.clip and privacy.noise_multiplier");
  }
  settings.require_axis("noise");
  settings.require_distinct("epsilons");
  std::vector<Reporting> reportings;
  for (const double noise : settings.reals("noise", 0, 1)) {
    reportings.push_back({noise, draw, draw == Draw::laplace ? epsilon : 0});
  }
  for (const double swept : settings.reals("epsilons", 0, kMaxEpsilon)) {
    if (swept == 0) settings.refuse("epsilons", "must all be above 0");
    const Reporting reporting{kUsualNoise, Draw::laplace, swept};
    if (std::ranges::count(reportings, reporting) == 0) reportings.push_back(reporting);
  }
  return reportings;
}

std::vector<Experiment> read_experiments(const Settings& settings) {
  settings.require_axis("simulations");
  const std::vector<Reporting> reportings = read_reportings(settings);
  std::vector<Experiment> experiments;
  for (const std::string& name : settings.choices("simulations", {"I", "II", "III", "IV"})) {
    const Simulation simulation = read_simulation(settings, name);
    for (const Reporting& reporting : reportings) experiments.push_back({simulation, reporting});
  }
  return experiments;
}

}  // namespace

Options read_options(const Settings& settings) {
  if (settings.precision(DeviceKind::cpu) != Precision::fp32) {
    settings.refuse("precision", "must be fp32: the batched trainer has no other");
  }
  const MlpSchedule schedule{
      .batch = settings.integer("train.batch", 1, kMaxMlpBatch),
      .epochs = settings.integer("train.epochs", 1, 10'000),
      .learning_rate = static_cast<float>(settings.positive("train.learning_rate", 1e30))};
  check_mlp_schedule(schedule);
  const std::vector<Experiment> experiments = read_experiments(settings);
  std::int64_t clients = 1;
  for (const Experiment& each : experiments)
    clients = std::max<std::int64_t>(clients, each.simulation.clients);
  return {.experiments = experiments,
          .prevalence = settings.text("data.prevalence"),
          .corpus = settings.text("data.corpus"),
          .hidden = settings.integers("model.hidden", 1),
          .schedule = schedule,
          .rounds = settings.integer("rounds", 1),
          .privacy = read_privacy(settings, clients),
          .collectives = read_collectives(settings),
          .deadline = Seconds(read_deadline_seconds(settings))};
}

void check_size(const Options& options, const Settings& settings, const Corpus& corpus,
                const MlpShape& shape) {
  const std::int64_t most_people = kMaxDrawsOfClient / std::ssize(corpus.table);
  for (const Experiment& experiment : options.experiments) {
    if (experiment.simulation.most_people <= most_people) continue;
    settings.refuse(
        people_key(experiment.simulation.name),
        fmt::format("must be at most {} with a table of {} symptoms; add clients instead",
                    most_people, corpus.table.size()));
  }
  const auto federations = static_cast<double>(options.experiments.size());
  if (federations * options.rounds * corpus.size() > kMaxScores) {
    throw InputError(
        fmt::format("{} federations, {} rounds and {} symptoms make more than the limit of {:.0f} "
                    "scores: split "
                    "`simulations` or `noise` over several runs",
                    federations, options.rounds, corpus.size(), kMaxScores));
  }
  if (federations * shape.size() > kMaxWeights) {
    throw InputError(fmt::format(
        "{} federations of {} weights pass the limit of {:.0f} in all: split `simulations` or "
        "`noise` over several runs",
        federations, shape.parameters(), kMaxWeights));
  }
}

}  // namespace fedbench::symptoms
