#include "suites/ensemble/forecast.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "suites/ensemble/rounds.hpp"
#include "suites/imaging/image_data.hpp"
#include "suites/imaging/model_settings.hpp"
#include "suites/imaging/network_needs.hpp"

namespace fedbench::ensemble {
namespace {

/// Without max_members an ensemble can grow exponentially. No run gets further than this.
constexpr double kMaxMembers = 1e12;
/// A round with more is taken to be spread evenly.
constexpr double kMaxPlacedJobs = 1e4;

/// So many rounds in a row end with a vote of `voters` members, which gives a global ensemble of
/// `members`.
struct Growth {
  double voters;
  double members;
  double rounds = 1;
};

/// As if every hospital kept a new model in every round, and no two members were equal. The last
/// round has an entry to itself.
std::vector<Growth> foresee_growth(const Options& options, int clients, std::size_t share) {
  const auto models = static_cast<double>(options.models.size());
  // The members of a hospital's two kept models.
  double newer = 1;
  double older = models < kKeptModels ? 0 : 1;
  std::vector<Growth> growth;
  for (int left = options.max_rounds; left > 0; --left) {
    const double voters = std::min(clients * (newer + older), kMaxMembers);
    const double members = options.average ? std::min(voters, models) : voters;
    const bool steady = !growth.empty() && growth.back().voters == voters;
    if (steady && left > 1) {
      growth.back().rounds += left - 1;
      left = 2;
      continue;
    }
    growth.push_back({voters, members});
    if (older > 0) older = newer;
    newer = share > 0 ? std::min(members, static_cast<double>(share)) : members;
  }
  return growth;
}

/// Each job's cost and rank.
std::vector<JobCost> place_training(const EnsemblePlan& plan, std::span<const TrainingJob> jobs,
                                    int ranks) {
  std::vector<JobCost> costs;
  for (const TrainingJob& job : jobs) costs.push_back({job.client, job_cost(plan, job)});
  const std::vector<int> placed = place_jobs(costs, plan.clients, ranks);
  for (std::size_t job = 0; job < costs.size(); ++job) costs[job].rank = placed[job];
  return costs;
}

class EnsembleForecast final : public Forecast {
 public:
  EnsembleForecast(const RunContext& context, const Options& options, const EnsemblePlan& plan,
                   const Sites& sites, std::span<const std::filesystem::path> weights)
      : context_(context),
        options_(options),
        plan_(plan),
        sites_(sites),
        weights_(weights),
        growth_(foresee_growth(options, plan.clients,
                               members_per_slot(options, plan.clients, context.settings))) {
    const auto add_jobs = [&](const Site& site) {
      for (int model = 0; model < std::ssize(plan.models); ++model) {
        first_jobs_.push_back(job_at(site, model));
      }
    };
    std::ranges::for_each(sites.hospitals, add_jobs);
    if (options.baselines) add_jobs(sites.all);
  }

  [[nodiscard]] Needs needs(const Layout& layout) const override {
    Resources resources = options_.resources;
    resources.threads = layout.threads;
    const std::vector<JobCost> placed = place_training(plan_, first_jobs_, layout.ranks);
    const double widest = std::max(count_of(first_jobs_), plan_.clients * most_tuned());
    const auto workers = static_cast<int>(std::min<double>(
        widest, worker_count(plan_, resources, layout.device, layout.ranks_on_device)));

    std::vector<NetworkSize> networks;
    networks.reserve(plan_.models.size());
    for (const FederatedModel& model : plan_.models) {
      networks.emplace_back(model.graph, model.training, plan_.stream_options);
    }
    std::vector<FirstJob> first;
    first.reserve(first_jobs_.size());
    for (const TrainingJob& job : first_jobs_) {
      first.push_back({placed[first.size()].rank, job.start.model, images_in(job.train)});
    }
    Needs needs;
    add_network_needs(needs, networks, first, workers, layout);
    add_images(needs, placed, layout);
    add_members(needs, placed, workers, layout);
    add_record_needs(needs, tables(), options_.max_rounds + 1.0, layout, "use fewer test images");
    return needs;
  }

  void check_inputs() const override {
    context_.world.together([&] {
      for (std::size_t model = 0; model < weights_.size(); ++model) {
        if (weights_[model].empty() || context_.world.rank() != 0) continue;
        starting_weights(plan_.models[model].graph, weights_[model], {});
      }
    });
  }

  [[nodiscard]] std::string collectives() const override { return options_.resources.collectives; }

  [[nodiscard]] std::vector<std::string> description() const override {
    std::vector<std::string> sentences{
        fmt::format("{} hospitals have {:.0f} training and {:.0f} test images of {} classes.",
                    plan_.clients, images_in(sites_.all.train), images_in(sites_.all.test),
                    plan_.dataset.classes.size()),
        fmt::format("At worst, every job runs {} epochs, and all {} rounds are run.",
                    plan_.stopping.max_epochs, options_.max_rounds)};
    if (options_.max_rounds == 1) return sentences;
    sentences.push_back(fmt::format(
        "From round 2, each hospital trains {} {:.0f} members, taken to be the costliest.",
        growth_.back().voters == kMaxMembers ? "over" : "up to", most_tuned()));
    return sentences;
  }

  [[nodiscard]] std::vector<JobGroup> jobs() const override {
    std::vector<JobGroup> groups;
    std::vector<JobGroup> at_hospitals(plan_.models.size());
    double prediction = 0;
    for (int model = 0; model < std::ssize(plan_.models); ++model) {
      const FederatedModel& own = plan_.models[model];
      const NetworkFlops flops = network_flops(own.graph, own.training);
      for (const Site& site : sites_.hospitals) at_hospitals[model].add(work_at(site, flops));
      JobGroup& group = groups.emplace_back("round 1, " + own.spec.architecture);
      group.add(at_hospitals[model]);
      if (options_.baselines) group.add(work_at(sites_.all, flops));
      prediction = std::max(prediction, scoring(sites_.all.test, flops));
    }
    std::ranges::sort(at_hospitals, std::greater(), &JobGroup::flops);
    JobGroup later{"later rounds"};
    JobGroup scores{"scoring the global ensembles"};
    for (const Growth& growth : growth_) {
      scores.add({.jobs = 1, .flops = prediction}, growth.members * growth.rounds);
      if (&growth == &growth_.back()) break;
      if (!options_.average) later.add(at_hospitals.front(), growth.members * growth.rounds);
      for (int model = 0; options_.average && model < growth.members; ++model) {
        later.add(at_hospitals[model], growth.rounds);
      }
    }
    groups.insert(groups.end(), {later, scores});
    return groups;
  }

  [[nodiscard]] Schedule schedule(const Layout& layout) const override {
    Schedule schedule(layout.ranks,
                      layout.lanes(jobs_on_cpu(layout.threads, plan_.stream_options)));
    const std::vector<JobCost> placed = place_training(plan_, first_jobs_, layout.ranks);
    schedule.add_stage(placed);
    for (std::size_t index = 0; index < placed.size(); ++index) {
      const TrainingJob& job = first_jobs_[index];
      schedule.name_first_job(
          placed[index].rank,
          fmt::format("{}@{}", plan_.models[job.start.model].spec.architecture,
                      job.client == kServer ? "central" : std::to_string(job.client)));
    }
    for (const Growth& growth : std::span(growth_).first(growth_.size() - 1)) {
      add_later_rounds(schedule, growth, layout.ranks);
    }
    return schedule;
  }

 private:
  static double count_of(const auto& range) { return static_cast<double>(range.size()); }
  static TrainingJob job_at(const Site& site, int model) {
    return {site.client, {.model = model}, site.train, site.selection, site.test};
  }
  [[nodiscard]] double images_in(const Shards& shards) const {
    double images = 0;
    for (const int shard : shards) images += count_of(plan_.shards[shard]);
    return images;
  }
  /// The largest global ensemble that is trained further.
  [[nodiscard]] double most_tuned() const {
    return growth_.size() == 1 ? 0 : growth_[growth_.size() - 2].members;
  }

  [[nodiscard]] double scoring(const Shards& shards, const NetworkFlops& flops) const {
    double total = 0;
    for (const int shard : shards) {
      total += prediction_flops(flops, options_.training.batch, count_of(plan_.shards[shard]));
    }
    return total;
  }

  [[nodiscard]] JobGroup work_at(const Site& site, const NetworkFlops& flops) const {
    const int epochs = plan_.stopping.max_epochs;
    JobGroup job = training_job(flops, options_.training.batch, images_in(site.train), epochs);
    const double batch = options_.training.batch;
    const double remeasured =
        std::min(images_in(site.train), batch * options_.training.precise_bn_batches);
    job.flops += epochs * (scoring(site.selection, flops) + remeasured * flops.per_prediction);
    if (site.holds_out()) job.flops += scoring(site.test, flops);
    return job;
  }

  /// Those that train on the global ensembles of `growth`. An average has each architecture once.
  void add_later_rounds(Schedule& schedule, const Growth& growth, int ranks) const {
    std::vector<int> costliest(plan_.models.size());
    std::iota(costliest.begin(), costliest.end(), 0);
    std::ranges::sort(costliest, std::greater(),
                      [&](int model) { return job_cost(plan_, first_jobs_[model]); });
    if (growth.members * plan_.clients > kMaxPlacedJobs) {
      RankShare even;
      for (const Site& site : sites_.hospitals) {
        even.add(job_cost(plan_, job_at(site, costliest.front())), growth.members / ranks);
      }
      return schedule.add_stage(std::vector(ranks, even), growth.rounds);
    }
    std::vector<TrainingJob> jobs;
    for (const Site& site : sites_.hospitals) {
      for (int member = 0; member < growth.members; ++member) {
        jobs.push_back(job_at(site, costliest[options_.average ? member : 0]));
      }
    }
    schedule.add_stage(place_training(plan_, jobs, ranks), growth.rounds);
  }

  void add_images(Needs& needs, std::span<const JobCost> placed, const Layout& layout) const {
    std::set<int> sizes;
    std::vector<std::set<std::pair<int, int>>> sizes_and_shards(layout.ranks);
    for (std::size_t index = 0; index < placed.size(); ++index) {
      const TrainingJob& job = first_jobs_[index];
      const int size = plan_.models[job.start.model].graph.input_size();
      sizes.insert(size);
      for (const Shards* shards : {&job.train, &job.selection, &job.scored}) {
        for (const int shard : *shards) sizes_and_shards[placed[index].rank].emplace(size, shard);
      }
    }
    const auto bytes_of = [&](int size, int shard) {
      return count_of(plan_.shards[shard]) * size * size * plan_.dataset.channels;
    };
    std::vector<double> first(layout.ranks);
    for (int rank = 0; rank < layout.ranks; ++rank) {
      for (const auto& [size, shard] : sizes_and_shards[rank]) first[rank] += bytes_of(size, shard);
    }
    double all = 0;
    for (const int size : sizes) {
      for (int shard = 0; shard < std::ssize(plan_.shards); ++shard) all += bytes_of(size, shard);
    }
    add_image_needs(needs, all, std::move(first), layout);
  }

  /// The weights that one rank trains in a round after the first. Placement gives no rank more than
  /// an even share of the cost and one job.
  [[nodiscard]] double most_trained_later(int ranks, double largest) const {
    const double members = most_tuned();
    if (ranks == plan_.clients) return members * largest;
    std::vector<double> cost_by_model(plan_.models.size());
    double longest = 0;
    double bytes_per_cost = 0;
    for (const TrainingJob& job : first_jobs_) {
      if (job.client == kServer) continue;
      const double cost = job_cost(plan_, job);
      cost_by_model[job.start.model] += cost;
      longest = std::max(longest, cost);
      bytes_per_cost =
          std::max(bytes_per_cost, weight_bytes(plan_.models[job.start.model].graph) / cost);
    }
    return std::min(plan_.clients * members * largest,
                    (members * std::ranges::max(cost_by_model) / ranks + longest) * bytes_per_cost);
  }

  void add_members(Needs& needs, std::span<const JobCost> placed, int workers,
                   const Layout& layout) const {
    double starts = 0;
    double largest = 0;
    double smallest = HUGE_VAL;
    double largest_file = 0;
    for (const FederatedModel& model : plan_.models) {
      starts += weight_bytes(model.graph);
      largest = std::max(largest, weight_bytes(model.graph));
      smallest = std::min(smallest, 1.0 * model.graph.parameter_count() * sizeof(float));
      largest_file = std::max(largest_file, file_bytes(model.graph));
    }
    std::vector<double> trained(layout.ranks);
    for (std::size_t job = 0; job < placed.size(); ++job) {
      trained[placed[job].rank] += weight_bytes(plan_.models[first_jobs_[job].start.model].graph);
    }
    const double averages = options_.average ? starts : 0;
    const double live = options_.max_rounds == 1 ? 0 : growth_[growth_.size() - 2].voters * largest;
    const double at_first = averages + starts + std::ranges::max(trained);
    const double later = averages + live + most_trained_later(layout.ranks, largest);
    const double on_a_rank = std::max(at_first, later);
    const double on_all =
        averages + std::max(std::accumulate(trained.begin(), trained.end(), starts),
                            live + plan_.clients * most_tuned() * largest);

    const auto budget = static_cast<double>(options_.resources.member_bytes);
    const std::string fewer = "lower max_members, clients or model.width";
    needs.push_back(
        {Store::host, "members", "lower run.member_memory_mib", std::min(on_a_rank, budget)});
    // A worker holds a paused job's four models while it writes a member. Four may move at once.
    needs.push_back({Store::host, "models in transit", "lower model.width",
                     largest * (6 * workers + (layout.ranks > 1 ? 4 : 0))});
    if (options_.average) {
      needs.push_back({Store::device, "averaging", "lower model.width", 7 * largest});
    }
    if (on_a_rank > budget) {
      // A gap in the file is filled only by a member of its size.
      const double spilled = std::max(0.0, at_first - budget) + std::max(0.0, later - budget);
      needs.push_back({Store::scratch, "members that do not fit run.member_memory_mib",
                       fewer + ", or give another --scratch", spilled + largest});
    }
    const double scored = images_in(sites_.all.test) + images_in(sites_.all.selection);
    const double scores = (2 * growth_.back().voters + count_of(plan_.models) + most_tuned()) *
                          scored * count_of(plan_.dataset.classes) * sizeof(float);
    needs.push_back({Store::host, "the members' scores", fewer, 3 * scores});

    add_final_weights(needs, growth_.back().members * largest_file, smallest, fewer);
    const double under_way = std::min(1.0 * workers * layout.ranks,
                                      std::max(count_of(placed), plan_.clients * most_tuned()));
    add_checkpoints(needs, on_all + 4 * largest * under_way + scores, fewer);
  }

  [[nodiscard]] std::vector<TableSize> tables() const {
    const double classes = count_of(plan_.dataset.classes);
    const double models = count_of(plan_.models);
    double members = 0;
    for (const Growth& growth : growth_) members += growth.members * growth.rounds;
    const double sites = plan_.clients + 1;
    const double rows = sites * (2 * models + 5 + 6.0 * options_.max_rounds);
    const double predictions = images_in(sites_.all.test) * (options_.baselines ? models + 3 : 1);
    return {{rows, 20 + 3 * classes, 4, 48},
            {predictions, 3 + classes, 3, 32 + longest_name(plan_.dataset)},
            {3 * sites * classes, 3, 2, 64},
            // "members" and "jobs"
            {sites * (models + 2 * members), 5, 2, 80}};
  }

  const RunContext& context_;
  const Options& options_;
  const EnsemblePlan& plan_;
  const Sites& sites_;
  std::span<const std::filesystem::path> weights_;
  std::vector<Growth> growth_;
  std::vector<TrainingJob> first_jobs_;
};

}  // namespace

bool go_ahead(const RunContext& context, const Options& options, const EnsemblePlan& plan,
              const Sites& sites, std::span<const std::filesystem::path> weights) {
  return context.go_ahead(EnsembleForecast(context, options, plan, sites, weights));
}

}  // namespace fedbench::ensemble
