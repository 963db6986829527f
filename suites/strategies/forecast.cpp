#include "suites/strategies/forecast.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "federation/rounds/rehearsal.hpp"
#include "federation/rounds/scheduling.hpp"
#include "suites/imaging/image_data.hpp"
#include "suites/imaging/model_settings.hpp"
#include "suites/imaging/network_needs.hpp"

namespace fedbench::strategies {
namespace {

double size_of(const auto& range) { return static_cast<double>(range.size()); }

/// What one run holds, in bytes.
struct Holding {
  double least = 0;       ///< On the average rank, once its first round has trained.
  double checkpoint = 0;  ///< At worst, without its jobs under way.
  double fewest_models = 1;
  double most_models = 1;
};

Holding holding_of(const ActiveRun& run, const RoundPlan& plan, int ranks) {
  const StrategyNeeds& needs = run.needs();
  const bool baseline = find_method(run.run().method).is_baseline();
  const double model = weight_bytes(plan.graph);
  std::vector<std::int64_t> images;
  for (const Site& site : run.sites()) images.push_back(site.images);
  const double sites = size_of(images) - static_cast<double>(std::ranges::count(images, 0));
  const Attendance first = baseline ? Attendance{} : attendance(run.run(), images, 1);
  const double reporting = baseline ? sites : size_of(first.reporting);
  const double senders = run.run().privacy.enabled() ? sites : first.invited;

  const int rounds = rounds_of(run.run());
  const double trained = baseline ? sites : std::min(sites, senders * rounds);
  const bool keeps_optimiser = baseline && !run.run().restart_optimiser && rounds > 1;
  const double moments = plan.training.optimiser == OptimiserKind::adam ? 2 : 1;
  const double site = static_cast<double>(DeviceArrays::bytes(needs.client_state)) +
                      (keeps_optimiser ? moments * plan.graph.trainable_end * sizeof(float) : 0);
  const double held_model = needs.every_model ? model : 0;
  const double server = baseline ? 0 : static_cast<double>(Server::bytes(plan.graph, needs, 0));
  const auto server_state = static_cast<double>(DeviceArrays::bytes(needs.server_state));

  Holding holding{.least = model + server + std::floor(reporting / ranks) * (site + held_model),
                  .checkpoint = model + server_state + trained * site + senders * held_model +
                                (server - server_state) * std::min<double>(senders, ranks)};
  if (needs.personal_models) {
    holding.fewest_models = std::max(1.0, reporting);
    holding.most_models = trained + (baseline && sites > 0 ? 0 : 1);
  }
  return holding;
}

class StrategiesForecast final : public Forecast {
 public:
  StrategiesForecast(const RunContext& context, const Options& options, const Design& design)
      : context_(context), options_(options), design_(design), plan_(design.plan) {}

  [[nodiscard]] Needs needs(const Layout& layout) const override {
    Rehearsal rehearsal = rehearse(layout.ranks);
    const RehearsedJobs jobs = rehearsal.train();
    RoundResources resources = options_.resources;
    resources.threads = layout.threads;
    const int workers = worker_count(
        plan_, resources, layout.device, layout.ranks_on_device,
        bytes_of(rehearsal.active(), layout.ranks) + bytes_of(rehearsal.waiting(), layout.ranks));

    std::vector<FirstJob> first;
    first.reserve(jobs.places.size());
    for (const JobCost& place : jobs.places) {
      first.push_back({.rank = place.rank, .images = jobs.images[first.size()]});
    }
    const NetworkSize network(plan_.graph, plan_.training, plan_.stream_options);
    Needs needs;
    add_network_needs(needs, {&network, 1}, first, workers, layout);
    add_images(needs, jobs, layout);
    add_state(needs, rehearsal, jobs, workers, layout);
    add_record(needs, rehearsal, layout);
    return needs;
  }

  void check_inputs() const override {
    context_.world.together([&] {
      if (!design_.checkpoint.empty()) starting_weights(plan_.graph, design_.checkpoint, {});
    });
  }

  [[nodiscard]] std::string collectives() const override { return options_.resources.collectives; }

  [[nodiscard]] std::vector<std::string> description() const override {
    return {fmt::format("{} runs of {} on {} clients draw on {} images of {} classes.",
                        plan_.runs.size(), design_.model.architecture, clients_of(plan_),
                        plan_.dataset.samples.size(), plan_.dataset.classes.size()),
            "At worst, no run diverges."};
  }

  [[nodiscard]] std::vector<JobGroup> jobs() const override {
    const NetworkFlops flops = network_flops(plan_.graph, plan_.training);
    const int batch = plan_.training.batch;
    std::vector<JobGroup> by_run(plan_.runs.size());
    JobGroup scoring{"scoring"};
    for (Rehearsal rehearsal = rehearse(1); !rehearsal.done();) {
      const RehearsedJobs trained = rehearsal.train();
      for (std::size_t job = 0; job < trained.runs.size(); ++job) {
        const double images = trained.images[job];
        by_run[trained.runs[job]].add(
            training_job(flops, batch, images, trained.places[job].cost / images));
      }
      for (const double images : rehearsal.score().images) {
        scoring.add({.jobs = 1, .flops = prediction_flops(flops, batch, images)});
      }
    }
    std::vector<JobGroup> groups;
    for (std::size_t run = 0; run < by_run.size(); ++run) {
      const std::string& method = plan_.runs[run].method;
      const auto found = std::ranges::find(groups, method, &JobGroup::name);
      (found == groups.end() ? groups.emplace_back(method) : *found).add(by_run[run]);
    }
    groups.push_back(scoring);
    return groups;
  }

  [[nodiscard]] Schedule schedule(const Layout& layout) const override {
    const NetworkFlops flops = network_flops(plan_.graph, plan_.training);
    Schedule schedule(layout.ranks,
                      layout.lanes(jobs_on_cpu(layout.threads, plan_.stream_options)));
    for (Rehearsal rehearsal = rehearse(layout.ranks); !rehearsal.done();) {
      const RehearsedJobs trained = rehearsal.train();
      for (std::size_t job = 0; schedule.stages() == 0 && job < trained.runs.size(); ++job) {
        const JobCost& place = trained.places[job];
        schedule.name_first_job(
            place.rank, plan_.runs[trained.runs[job]].method +
                            (place.client == kServer ? "" : fmt::format("@{}", place.client)));
      }
      schedule.add_stage(trained.places);
      RehearsedJobs scored = rehearsal.score();
      for (JobCost& place : scored.places) place.cost *= flops.per_prediction / flops.per_image;
      schedule.add_stage(scored.places);
    }
    return schedule;
  }

 private:
  [[nodiscard]] Rehearsal rehearse(int ranks) const {
    return {plan_, options_.resources.state_bytes, ranks};
  }

  void add_images(Needs& needs, const RehearsedJobs& jobs, const Layout& layout) const {
    const double side = plan_.graph.input_size();
    const double image = side * side * plan_.dataset.channels;
    // A shard's images are in other runs' shards too, so a rank is credited only with those of the
    // run that gives it most.
    std::map<std::pair<int, int>, double> by_rank_and_run;
    std::vector<double> first(layout.ranks);
    for (std::size_t job = 0; job < jobs.runs.size(); ++job) {
      const int rank = jobs.places[job].rank;
      double& bytes = by_rank_and_run[{rank, jobs.runs[job]}] += jobs.images[job] * image;
      first[rank] = std::max(first[rank], bytes);
    }
    std::vector<bool> used(plan_.dataset.samples.size());
    for (const SampleIndices& shard : plan_.shards) {
      for (const std::int32_t sample : shard) used[sample] = true;
    }
    add_image_needs(needs, image * static_cast<double>(std::ranges::count(used, true)),
                    std::move(first), layout);
  }

  /// ActiveRun::bytes takes a run's sites to be spread evenly. These are the ranks on which they
  /// would then lie as thick as they do on the rank with most.
  static int ranks_as_if_even(const RehearsedJobs& jobs, int ranks) {
    std::map<int, std::map<int, int>> by_run_and_rank;
    for (std::size_t job = 0; job < jobs.runs.size(); ++job) {
      ++by_run_and_rank[jobs.runs[job]][jobs.places[job].rank];
    }
    for (const auto& [run, by_rank] : by_run_and_rank) {
      int all = 0;
      int most = 0;
      for (const auto& [rank, count] : by_rank) {
        all += count;
        most = std::max(most, count);
      }
      if (most > 1) ranks = std::min(ranks, all / most);
    }
    return ranks;
  }

  void add_state(Needs& needs, const Rehearsal& rehearsal, const RehearsedJobs& jobs, int workers,
                 const Layout& layout) const {
    const int as_if = ranks_as_if_even(jobs, layout.ranks);
    /// Of a figure that each run has: the most that those under way together can have.
    struct Together {
      double all = 0;
      double largest = 0;
      double per_budget = 0;

      void add(double bytes, double budgeted) {
        all += bytes;
        largest = std::max(largest, bytes);
        per_budget = std::max(per_budget, bytes / budgeted);
      }
      [[nodiscard]] double within(double budget) const {
        return std::max(largest, std::min(all, budget * per_budget));
      }
    };
    Together memory;
    Together checkpoint;
    double first_runs = 0;
    double largest_run = 0;
    double most_models = 0;
    double fewest_models = 0;
    double inbox = 0;
    for (const auto* runs : {&rehearsal.active(), &rehearsal.waiting()}) {
      for (const RunEntry& entry : *runs) {
        const ActiveRun& run = entry.run;
        const Holding holding = holding_of(run, plan_, layout.ranks);
        const auto budgeted = static_cast<double>(run.bytes(layout.ranks));
        memory.add(static_cast<double>(run.bytes(as_if)), budgeted);
        checkpoint.add(holding.checkpoint, budgeted);
        if (runs == &rehearsal.active()) first_runs += holding.least;
        largest_run = std::max(largest_run, holding.least);
        most_models += holding.most_models;
        // Two runs may end with the same weights, and those are stored once.
        fewest_models = std::max(fewest_models, holding.fewest_models);
        // A sixteenth of each model of the other ranks.
        if (run.needs().every_model && layout.ranks > 1) inbox = size_of(run.sites()) / 16;
      }
    }
    const auto budget = static_cast<double>(options_.resources.state_bytes);
    const double model = weight_bytes(plan_.graph);
    const std::string smaller = "lower clients or model.width";
    needs.push_back(
        {Store::device, "the runs' models and state",
         memory.largest > budget ? smaller + ", or use more ranks" : "lower run.state_memory_mib",
         memory.within(budget), layout.on_each_rank(std::max(first_runs, largest_run))});
    // A worker has its client's weights, payload and earlier state, and an average has its sums.
    needs.push_back(
        {Store::device, "models in transit", smaller, (3 * workers + 4 + inbox) * model});
    // It holds a paused job's three models while it writes a round's sums, which are up to four.
    needs.push_back({Store::host, "models in transit", smaller, (7 * workers + 1) * model});

    add_final_weights(needs, most_models * file_bytes(plan_.graph),
                      fewest_models * plan_.graph.parameter_count() * sizeof(float),
                      "lower repeats, clients or model.width, or list fewer methods");
    const double under_way =
        std::min(1.0 * workers * layout.ranks, size_of(plan_.runs) * clients_of(plan_));
    add_checkpoints(needs, checkpoint.within(budget) + 3 * model * under_way,
                    "lower run.state_memory_mib, clients or model.width");
  }

  void add_record(Needs& needs, const Rehearsal& rehearsal, const Layout& layout) const {
    const double clients = clients_of(plan_);
    const double classes = plan_.graph.classes();
    double rows = 0;
    double longest = 0;
    double in_turn = 0;
    for (const MethodRun& run : plan_.runs) {
      const int rounds = rounds_of(run);
      const double scored = run.score_every > 0 ? run.rounds / run.score_every + 1 : 1;
      // A "train" row for each client, and up to three of scores for each and for the server.
      rows += rounds * clients + (scored + 1) * 3 * (clients + 1);
      longest = std::max<double>(longest, rounds);
      in_turn += rounds;
    }
    std::set<std::string> hyperparameters;
    for (const Method& method : methods()) {
      for (const auto& [name, usual] : method.defaults) hyperparameters.insert(name);
    }
    const double axes = 2 + size_of(hyperparameters);
    double assigned = 0;
    for (const Division& division : design_.divisions) {
      assigned += size_of(division.external_test);
      for (const ClientImages& client : division.clients) {
        for (const SampleIndices& images : client) assigned += size_of(images);
      }
    }
    add_record_needs(needs,
                     {{rows, axes + 19 + 3 * classes, 6, 64},
                      {size_of(plan_.runs) * (clients + 3), axes + 6, 5, 112},
                      {size_of(design_.divisions) * 3 * (clients + 1) * classes, 7, 3, 64},
                      {assigned, 3, 2, 20},
                      {size_of(plan_.dataset.samples), 4, 4, 48 + longest_name(plan_.dataset)}},
                     rehearsal.waiting().empty() ? longest : in_turn, layout,
                     "lower rounds, repeats or clients", 2);
  }

  const RunContext& context_;
  const Options& options_;
  const Design& design_;
  const RoundPlan& plan_;
};

}  // namespace

bool go_ahead(const RunContext& context, const Options& options, const Design& design) {
  return context.go_ahead(StrategiesForecast(context, options, design));
}

}  // namespace fedbench::strategies
