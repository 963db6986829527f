#include "suites/symptoms/forecast.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "federation/chunk_trainer.hpp"
#include "federation/client_dealer.hpp"
#include "models/mlp.hpp"
#include "suites/mlp_needs.hpp"

namespace fedbench::symptoms {
namespace {

/// Counting every client's examples would take a good part of the run, so they are bounded by their
/// mean and this many standard deviations.
constexpr double kDeviations = 6;

struct Moments {
  double mean = 0;
  double variance = 0;

  /// Of the sum of so many independent draws.
  [[nodiscard]] double bound(double draws) const {
    return draws * mean + kDeviations * std::sqrt(draws * variance);
  }
};

/// A person gives two examples for each question that they answer.
Moments examples_of_person(const Corpus& corpus, const Reporting& reporting) {
  Moments examples;
  for (const Corpus::Cause& cause : corpus.table) {
    const double truthful = reporting.chance_below(cause.probability);
    const double any = truthful + (1 - truthful) * reporting.chance_below(reporting.noise);
    examples.mean += 2 * any;
    examples.variance += 4 * any * (1 - any);
  }
  return examples;
}

/// In one round, for which it is sampled with that chance.
Moments examples_of_client(const Moments& person, const Simulation& simulation, double chance) {
  const double people = (simulation.least_people + simulation.most_people) / 2.0;
  const double sizes = simulation.most_people - simulation.least_people + 1;
  const double mean = people * person.mean;
  const double variance =
      people * person.variance + (sizes * sizes - 1) / 12 * person.mean * person.mean;
  return {chance * mean, chance * (variance + (1 - chance) * mean * mean)};
}

class SymptomsForecast final : public Forecast {
 public:
  SymptomsForecast(const Options& options, const Corpus& corpus, const MlpShape& shape)
      : options_(options), corpus_(corpus), shape_(shape) {}

  [[nodiscard]] Needs needs(const Layout& layout) const override {
    const ChunkLimits limits =
        chunk_limits(layout.device, layout.ranks_on_device, layout.threads, shape_);
    double clients = 0;
    double examples = 0;
    double longest = 0;
    for (const Experiment& experiment : options_.experiments) {
      const Simulation& simulation = experiment.simulation;
      const double own = std::ceil(static_cast<double>(simulation.clients) / layout.ranks);
      const double most = person(experiment).bound(simulation.most_people);
      clients += own;
      examples += own * most;
      longest = std::max(longest, most);
    }
    const auto federations = static_cast<double>(options_.experiments.size());
    const double model = shape_.size() * sizeof(float);
    const double models = federations * model;
    const double chunk_examples = std::min<double>(limits.examples, examples) + longest;
    const double chunk = std::min<double>(limits.clients, clients + 1) * (model + 64) +
                         chunk_examples * sizeof(std::int32_t);
    // A client's examples as they are made, and those that wait to be uploaded.
    const double staged =
        2 * (2 * longest + std::min(chunk_examples, 0x1p20)) * sizeof(std::int32_t);
    const double trainer = mlp_trainer_bytes(shape_, options_.schedule, longest);
    const std::string fewer = "list fewer simulations or noise levels";

    // A sum has two floats' bytes for each weight. Each worker has one, and so has the round.
    const double sums = (1 + 2 * limits.workers) * models;
    Needs needs{{Store::device, "the models and the workers' sums", "lower --threads, or " + fewer,
                 sums + 2 * models, layout.on_each_rank(sums)},
                {Store::device, "the workers' chunks", "lower --threads",
                 limits.workers * chunk + static_cast<double>(corpus_.features.size()) * 4},
                {Store::host, "examples and sums in transit", "lower --threads",
                 limits.workers * (staged + trainer) + 6 * models}};
    add_gpu_libraries(needs, layout, 0);

    std::size_t name = 0;
    for (const std::string& one : corpus_.names) name = std::max(name, one.size());
    const double rounds = federations * options_.rounds;
    const TableSize scores{rounds * corpus_.size(), 5, 3, 16.0 + static_cast<double>(name)};
    const auto phrases = static_cast<double>(corpus_.left_out.size() + corpus_.merged.size());
    add_record_needs(
        needs, {scores, {rounds + federations, 33, 7, 112}, {corpus_.size() + phrases, 1, 2, 256}},
        options_.rounds, layout, "lower rounds, or " + fewer, 1, scores.bytes_in_memory());
    add_final_weights(needs, federations * (model + 4096), shape_.parameters() * sizeof(float),
                      fewer);
    add_checkpoints(needs, 3 * models + 8 * federations * (layout.ranks + 8) + 4096, fewer);
    return needs;
  }

  [[nodiscard]] std::string collectives() const override { return options_.collectives; }

  [[nodiscard]] std::vector<std::string> description() const override {
    return {fmt::format("Federations of simulated people: {}, each of a {} network on {} symptoms.",
                        options_.experiments.size(), describe(shape_), corpus_.size()),
            "At worst, none diverges, and each has six standard deviations more reports than "
            "expected."};
  }

  [[nodiscard]] std::vector<JobGroup> jobs() const override {
    const MlpSchedule& schedule = options_.schedule;
    const double chance = options_.privacy.sampling_rate;
    std::vector<JobGroup> groups;
    for (const Experiment& experiment : options_.experiments) {
      const auto all = static_cast<double>(experiment.simulation.clients);
      const double clients = std::min(all, Moments{chance, chance * (1 - chance)}.bound(all));
      const double examples = client(experiment).bound(all);
      const double steps = (examples + clients * (schedule.batch - 1)) / schedule.batch;
      const double flops = schedule.epochs * mlp_training_flops(shape_, examples, steps) +
                           mlp_prediction_flops(shape_, corpus_.size());
      const std::string name = "simulation " + experiment.simulation.name;
      const auto found = std::ranges::find(groups, name, &JobGroup::name);
      (found == groups.end() ? groups.emplace_back(name) : *found)
          .add({.jobs = clients, .steps = steps * schedule.epochs, .flops = flops},
               options_.rounds);
    }
    return groups;
  }

  [[nodiscard]] Schedule schedule(const Layout& layout) const override {
    std::vector<RankShare> shares(layout.ranks);
    std::int64_t dealt = 0;
    for (const Experiment& experiment : options_.experiments) {
      const Simulation& simulation = experiment.simulation;
      const double cost = examples_of_client(person(experiment), simulation, 1).mean;
      for (int rank = 0; rank < layout.ranks; ++rank) {
        const std::int64_t clients = deal(dealt, simulation.clients, rank, layout.ranks).count;
        shares[rank].add(cost, static_cast<double>(clients) * options_.privacy.sampling_rate);
      }
      dealt += simulation.clients;
    }
    Schedule schedule(layout.ranks, layout.lanes(layout.threads));
    schedule.add_stage(shares, options_.rounds);
    return schedule;
  }

 private:
  [[nodiscard]] Moments person(const Experiment& experiment) const {
    return examples_of_person(corpus_, experiment.reporting);
  }
  [[nodiscard]] Moments client(const Experiment& experiment) const {
    return examples_of_client(person(experiment), experiment.simulation,
                              options_.privacy.sampling_rate);
  }

  const Options& options_;
  const Corpus& corpus_;
  const MlpShape& shape_;
};

}  // namespace

bool go_ahead(const RunContext& context, const Options& options, const Corpus& corpus,
              const MlpShape& shape) {
  return context.go_ahead(SymptomsForecast(options, corpus, shape));
}

}  // namespace fedbench::symptoms
