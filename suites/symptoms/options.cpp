#include "suites/symptoms/options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "suites/averaging.hpp"
#include "suites/reading_settings.hpp"
#include "suites/scale.hpp"
#include "suites/target.hpp"
#include "suites/training_settings.hpp"

namespace fedbench::symptoms {
namespace {

/// One client's people times the table's symptoms. Each pair can make two 4-byte examples.
constexpr std::int64_t kMaxDrawsOfClient = 32'000'000;
constexpr double kMaxScores = 10'000'000;
constexpr double kMaxWeights = 10'000'000;

std::string people_key(const std::string& simulation) {
  return fmt::format("simulation.{}.people", simulation);
}

Simulation read_simulation(const Settings& settings, const std::string& name) {
  const std::vector<int> people = settings.integers(people_key(name));
  if (people.empty() || people.size() > 2 || people.front() > people.back()) {
    settings.refuse(people_key(name), "must be one number, or the least and the most, as [2, 12]");
  }
  return {.name = name,
          .clients = read_scaled(settings, fmt::format("simulation.{}.clients", name)),
          .least_people = people.front(),
          .most_people = people.back()};
}

/// The noise sweep, then the Laplace sweep.
std::vector<Reporting> read_reportings(const Settings& settings) {
  const std::string name = settings.text("draw");
  const Draw draw = name == "uniform"  ? Draw::uniform
                    : name == "normal" ? Draw::normal
                                       : Draw::laplace;
  const double epsilon = settings.real("epsilon");
  if (draw != Draw::laplace && epsilon != 1) {
    settings.refuse("epsilon",
                    "needs draw = \"laplace\". The Laplace sweep takes `epsilons`, and DP-FedAvg "
                    "takes privacy.clip and privacy.noise_multiplier");
  }
  std::vector<Reporting> reportings;
  for (const double noise : settings.reals("noise")) {
    reportings.push_back({noise, draw, draw == Draw::laplace ? epsilon : 0});
  }
  for (const double swept : settings.reals("epsilons")) {
    const Reporting reporting{kUsualNoise, Draw::laplace, swept};
    if (std::ranges::count(reportings, reporting) == 0) reportings.push_back(reporting);
  }
  return reportings;
}

std::vector<Experiment> read_experiments(const Settings& settings) {
  const std::vector<Reporting> reportings = read_reportings(settings);
  std::vector<Experiment> experiments;
  for (const std::string& name : settings.texts("simulations")) {
    const Simulation simulation = read_simulation(settings, name);
    for (const Reporting& reporting : reportings) experiments.push_back({simulation, reporting});
  }
  return experiments;
}

}  // namespace

void declare_settings(Schema& schema) {
  declare_reading(schema, Reads::lists);
  declare_mlp(schema, "[32, 16, 8]", {"1e-3", "32", "5"});
  declare_averaging(schema, "['fedavg']", "5");
  declare_scale(schema, "each simulation's clients");
  declare_target(schema, "fedavg", "0.75");
  // clang-format off
  schema.add({
    Setting("simulations", "['I', 'II', 'III', 'IV']", "Which of the paper's four populations to simulate.")
        .one_of({"I", "II", "III", "IV"}).axis(),
    Setting("noise", "[0, 0.1, 0.25, 0.5, 0.75, 0.9, 1]", "Each is a level of false reports.")
        .range(0, 1).axis(),
    Setting("draw", "'uniform'", "The distribution that is compared with a probability.")
        .one_of({"uniform", "normal", "laplace"}),
    Setting("epsilon", "1.0", "1 / the scale of the Laplace draw. It is no privacy guarantee.")
        .positive(1e6),
    Setting("epsilons", "[0.1, 1, 10]", "Each adds a federation with the Laplace draw at noise 0.5.")
        .positive(1e6).distinct(),
    Setting("data.prevalence", "''", "A table of true symptoms; empty is the paper's, of COVID-19.").path(),
    Setting("data.corpus", "''", "A list of other symptoms; empty is the built-in one.").path()});
  // clang-format on
  const auto has_list = [](const Settings& settings, bool) {
    return !settings.text("data.prevalence").empty() || !settings.text("data.corpus").empty();
  };
  for (const char* key : {"data.encoding", "data.sheet"}) {
    schema[key].needs({"data.prevalence or data.corpus", has_list});
  }
  for (const auto& [name, clients, people] :
       {std::array<std::string, 3>{"I", "20", "[60000, 60000]"},
        {"II", "80", "[10000, 20000]"},
        {"III", "900", "[500, 2000]"},
        {"IV", "100000", "[2, 12]"}}) {
    schema.add(
        {Setting("simulation." + name + ".clients", clients, "The clients of that simulation.")
             .range(1, 1e9)
             .when("simulations", name),
         Setting(people_key(name), people, "The fewest and the most people at a client.")
             .whole(1)
             .when("simulations", name)});
  }
}

Options read_options(const Settings& settings) {
  const std::vector<Experiment> experiments = read_experiments(settings);
  if (settings.text("privacy.unit") == "sample")
    settings.refuse("privacy.unit",
                    "would hide one report, where a client is one household: use client");
  std::int64_t clients = 1;
  for (const Experiment& each : experiments)
    clients = std::max<std::int64_t>(clients, each.simulation.clients);
  return {.experiments = experiments,
          .prevalence = settings.text("data.prevalence"),
          .corpus = settings.text("data.corpus"),
          .protocols = read_protocols(settings, clients),
          .rounds = settings.integer("rounds")};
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
  const auto federations =
      static_cast<double>(options.experiments.size() * options.protocols.size());
  if (federations * options.rounds * corpus.size() > kMaxScores) {
    throw InputError(
        "{} federations, {} rounds and {} symptoms make more than the limit of {:.0f} "
        "scores: split "
        "`simulations` or `noise` over several runs",
        federations, options.rounds, corpus.size(), kMaxScores);
  }
  if (federations * shape.size() > kMaxWeights) {
    throw InputError(
        "{} federations of {} weights pass the limit of {:.0f} in all: split `simulations` or "
        "`noise` over several runs",
        federations, shape.parameters(), kMaxWeights);
  }
}

}  // namespace fedbench::symptoms
