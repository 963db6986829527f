#include "federation/trainers/graph_trainer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace fedbench {
namespace {

double all_images(const GraphRun& run) {
  double images = 0;
  for (const Site& site : run.sites) images += static_cast<double>(site.images);
  return images;
}

}  // namespace

GraphTrainer::GraphTrainer(const GraphPlan& plan, GraphHooks hooks, Executor& executor,
                           double budget)
    : plan_(plan), hooks_(std::move(hooks)), executor_(executor), budget_(budget) {
  for (const NetworkPlan& network : plan.networks)
    layouts_.emplace_back(network.graph, network.training.first_trained_stage);
  for (const MethodRun& run : plan.runs) {
    clients_ = std::max(clients_, static_cast<int>(run.train.size()));
    const Recipe recipe(plan, run, executor.machine());
    const std::tuple key(run.network, run.protocol.sgd_rate, recipe.training.sample_clip,
                         recipe.cohort, recipe.prediction_batch);
    recipe_of_run_.push_back(&recipes_.emplace(key, recipe).first->second);
  }
  if (executor.dry()) return;
  reducer_.emplace(executor.stream(), executor.collectives(), executor.layout().threads,
                   plan.reduction);
}

Batches GraphTrainer::make_batches() {
  Batches batches;
  for (const MethodRun& run : plan_.runs) {
    std::vector<RowRange> sizes;
    for (const Site& site : sites_of(plan_, run))
      sizes.push_back({0, static_cast<std::int32_t>(site.images)});
    const Federation federation{std::make_shared<StoredClients>(sizes), run.key, run.key, run.key};
    batches.emplace_back(batches.size(), run.protocol, std::vector{federation},
                         layouts_[run.network]);
  }
  declare_needs(batches);
  return batches;
}

std::string GraphTrainer::ended_state(const Batch& batch) const {
  const std::string start = ended_prefix_of(batch.index);
  const std::vector<std::string> names = executor_.checkpoints().names(start);
  return names.empty() ? "" : names.front().substr(0, names.front().find('/', start.size()) + 1);
}

bool GraphTrainer::extends(const Batch& batch) const {
  const std::string ended = ended_state(batch);
  return !ended.empty() &&
         ended != fmt::format("{}{}/", ended_prefix_of(batch.index), batch.protocol.rounds);
}

void GraphTrainer::start(Batch& batch) {
  const Recipe& recipe = *recipe_of_run_[batch.index];
  GraphRun& run = runs_.try_emplace(batch.index, plan_, batch, recipe).first->second;
  batch.begin_round(1);
  if (executor_.dry()) return;
  executor_.phases().enter("initialise");
  executor_.together([&] {
    if (start_.first != run.run.start)
      start_ = {run.run.start, hooks_.starting_weights(run.run.start)};
    batch.start(start_.second, {all_images(run)}, *reducer_, std::ssize(run.sites));
    if (extends(batch)) run.prefix = ended_state(batch);  // Until its arrays are restored.
    run.resumed = executor_.checkpoints().has(run.prefix + "position");
    if (!run.resumed) return;
    executor_.checkpoints().load(run.prefix + "position",
                                 [&](Archive& archive) { run.position_fields(archive); });
  });
}

/// The tasks have the run's own recipe, since a baseline's site saves its optimiser through the
/// network.
void GraphTrainer::add_checkpoint_tasks(GraphRun& run, bool restoring, std::vector<Task>& tasks) {
  std::vector<WorkerTask> own;
  run.array_tasks(executor_, restoring, own);
  if (!restoring && run.batch.index % executor_.ranks() == executor_.rank()) {
    own.emplace_back([this, &run](WorkerContext&) {
      executor_.checkpoints().put(run.prefix + "position",
                                  [&](Archive& archive) { run.position_fields(archive); });
    });
  }
  for (WorkerTask& task : own) {
    tasks.push_back(
        {&run.recipe, 1, [&recipe = run.recipe, task = std::move(task)](Worker& worker) {
           task(worker.keep<WorkerContext>(&recipe, worker, recipe));
         }});
  }
}

ImageJob GraphTrainer::job_on(const GraphRun& run, int model, int client, double cost) {
  ImageJob job{{.placement = {client, cost}, .key = &run.recipe},
               run.recipe.network.graph.input_size()};
  if (model != kGlobalModel) job.placement = {run.sites[model].client, cost, run.sites[model].rank};
  return job;
}

ImageJob GraphTrainer::client_job(GraphRun& run, std::size_t job) {
  const Turn& turn = run.turns[job];
  if (!turn.trains) return job_on(run, turn.client, kServer, 0);
  const Site& site = run.sites[turn.client];
  const auto images = static_cast<double>(site.images);
  const std::int64_t samples = run.work.samples_of(site.images);
  const NetworkCost& cost = *run.recipe.network.cost;
  ImageJob training = job_on(run, turn.client, kServer, static_cast<double>(samples));
  for (const int owner : site.owners)
    training.images.emplace_back(plan_.shards[run.run.train[owner]]);
  training.name =
      run.run.protocol.method + (site.client == kServer ? "" : fmt::format("@{}", site.client));
  training.bytes = cost.least_bytes(images);
  executor_.expect(
      run.run.protocol.method,
      cost.training(images, run.work.passes(images) * (run.batch.needs.trains_own_model ? 2 : 1)));
  return training;
}

void GraphTrainer::define_training(ImageJob& training, GraphRun& run,
                                   const std::vector<std::size_t>& cohort) {
  training.begun = [&run, cohort] {
    return std::ranges::any_of(cohort,
                               [&](std::size_t job) { return run.own_jobs.at(job).begun(); });
  };
  const auto samples = static_cast<std::int64_t>(training.placement.cost);
  const auto train = [this, &run, cohort, samples](Worker& worker) {
    const std::string who = cohort.size() > 1
                                ? fmt::format("{} clients", cohort.size())
                                : client_name(run.sites[run.turns[cohort[0]].client].client);
    const NamedRange range(worker.stream().device(),
                           fmt::format("{}: {}", who, run.run.protocol.method).c_str());
    auto results = run.train(
        cohort, worker.keep<WorkerContext>(&run.recipe, worker, run.recipe), *jobs_,
        executor_.checkpoints().pause(), [&](const Site& site) {
          executor_.progress().advance_share(
              static_cast<double>(std::min(site.images, run.work.samples_of(site.images))) /
              own_cost_);
        });
    if (results && samples > 0)
      executor_.phases().add({.samples = samples, .client_updates = std::ssize(cohort)});
    return results;
  };
  training.define<std::vector<SiteResult>>(train, [&run, cohort](std::vector<SiteResult> results) {
    results.resize(cohort.size());  // A dry run gives none.
    for (std::size_t client = 0; client < cohort.size(); ++client)
      run.end_job(cohort[client], results[client]);
  });
}

/// A cohort takes as many steps as its longest client, so clients of like size go together.
void GraphTrainer::add_training_jobs(GraphRun& run, std::span<ImageJob> placed) {
  std::vector<std::size_t> left;
  for (std::size_t job = 0; job < placed.size(); ++job) {
    if (!run.results[job]) left.push_back(job);
  }
  if (run.recipe.cohort > 1) {
    std::ranges::stable_sort(left, {}, [&](std::size_t job) {
      return std::tuple(placed[job].placement.rank, run.kind_of(job), -placed[job].placement.cost);
    });
  }
  for (auto next = left.begin(); next != left.end();) {
    std::vector cohort{*next++};
    ImageJob& training = training_.emplace_back(std::move(placed[cohort.front()]));
    while (next != left.end() && std::ssize(cohort) < run.recipe.cohort &&
           placed[*next].placement.rank == training.placement.rank &&
           run.kind_of(*next) == run.kind_of(cohort.front())) {
      training.placement.cost += placed[*next].placement.cost;
      std::ranges::copy(placed[*next].images, std::back_inserter(training.images));
      cohort.push_back(*next++);
    }
    if (training.placement.rank == executor_.rank()) own_cost_ += training.placement.cost;
    if (cohort.size() > 1) training.name += fmt::format("+{}", cohort.size() - 1);
    define_training(training, run, cohort);
  }
}

/// Jobs that ended before a resume are placed too, since a rank must take over what they left.
void GraphTrainer::open_round(Batches& /*batches*/) {
  executor_.phases().enter("initialise");
  start_ = {-1, {}};
  std::vector<ImageJob> jobs;
  for (auto& [index, run] : runs_) {
    if (run.report.round != run.batch.round) run.begin_round();
    for (std::size_t job = 0; job < run.turns.size() && !run.batch.closed; ++job) {
      jobs.push_back(client_job(run, job));
    }
  }
  executor_.place(jobs, clients_);

  own_cost_ = 0;
  auto next = jobs.begin();
  for (auto& [index, run] : runs_) {
    if (run.batch.closed) continue;
    std::vector<int> ranks(run.turns.size());
    const std::span placed(std::exchange(next, next + std::ssize(ranks)), ranks.size());
    std::ranges::transform(placed, ranks.begin(),
                           [](const Job& job) { return job.placement.rank; });
    add_training_jobs(run, placed);
    run.open_round(ranks, executor_);
  }

  if (std::ranges::none_of(runs_, [](const auto& run) { return run.second.resumed; })) return;
  executor_.phases().enter("resume");
  executor_.together([&] {
    std::vector<Task> tasks;
    for (auto& [index, run] : runs_) {
      if (std::exchange(run.resumed, false)) add_checkpoint_tasks(run, true, tasks);
      run.prefix = prefix_of(run.batch);
    }
    executor_.workers().run(tasks);
  });
}

void GraphTrainer::fit(Batches& /*batches*/) {
  jobs_->map("train", std::exchange(training_, {}));
  executor_.phases().enter("average");
  for (auto& [index, run] : runs_) {
    if (!run.batch.closed) run.count_results();
  }
}

/// An extendable run that ends goes into the next checkpoint as it stands at the start of one more
/// round.
void GraphTrainer::keep_ended_states() {
  std::vector<Task> tasks;
  for (auto& [index, run] : runs_) {
    if (!run.run.extendable || !run.report.last || run.report.health != Health::ok ||
        run.stopped_early)
      continue;
    run.prefix = fmt::format("{}{}/", ended_prefix_of(index), run.run.protocol.rounds);
    run.batch.begin_round(run.batch.round + 1);
    run.batch.last = true;
    run.begin_round();
    add_checkpoint_tasks(run, false, tasks);
  }
  executor_.workers().run(tasks);
}

void GraphTrainer::save(Batches& /*active*/, const Batches& waiting) {
  Checkpointer& checkpoints = executor_.checkpoints();
  std::vector<Task> tasks;
  for (auto& [index, run] : runs_) add_checkpoint_tasks(run, false, tasks);
  executor_.workers().run(tasks);
  if (executor_.rank() != 0) return;
  const auto keep = [&](const std::string& prefix) {
    for (const std::string& name : checkpoints.names(prefix)) checkpoints.keep(name);
  };
  for (std::size_t run = 0; run < plan_.runs.size(); ++run) {
    keep(fmt::format("{}{}/", ended_prefix_of(run), plan_.runs[run].protocol.rounds));
  }
  // A run that was under way before a resume may now be waiting for memory.
  for (const Batch& batch : waiting) {
    keep(prefix_of(batch));
    keep(ended_prefix_of(batch.index));
  }
}

}  // namespace fedbench
