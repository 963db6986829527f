#include "federation/trainers/graph_trainer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace fedbench {
namespace {

const std::vector<RowRange>& sizes_of(const Batch& batch) {
  return static_cast<const StoredClients&>(*batch.federations.front().clients).rows;
}

double all_images(const Batch& batch) {
  double images = 0;
  for (const RowRange& site : sizes_of(batch)) images += site.count;
  return images;
}

std::vector<ShardScore>& scores_of(GraphRun& run) {
  return run.shows_best ? run.report.best_scores : run.report.scores;
}

int client_of(const GraphRun& run, int model) {
  return model == kGlobalModel ? kServer : run.sites[model].client;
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

double GraphTrainer::bytes(const Batch& batch) const {
  // A run that keeps its best round has a second copy of each model and state.
  const double copies = plan_.runs[batch.index].keeps_best ? 2 : 1;
  const double model = network_of(batch).weight_bytes();
  const double state = copies * DeviceArrays::bytes(batch.needs.client_state);
  const double sites = std::ceil(static_cast<double>(sizes_of(batch).size()) / executor_.ranks());
  // A baseline's sites keep their optimiser's two moments as well.
  if (batch.method.is_baseline()) return model + sites * (state + 2 * model);
  const double senders = std::ceil(sites * batch.protocol.participation.sampling);
  const double waiting =
      executor_.layout().on_gpu() ? 0 : Aggregator::waiting_models(batch.needs, senders);
  // Each client that is under way has a version to start from, or its update.
  const double in_flight = batch.needs.asynchrony ? senders + 2 : 0;
  const double optimiser = batch.needs.trains_own_model ? 2 * model : 0;
  return (copies + waiting + in_flight) * model +
         std::min(sites, senders * batch.rounds) * (state + optimiser) +
         Aggregator::bytes(batch.layout, batch.needs, senders);
}

double GraphTrainer::work(const Batch& batch) const {
  const LocalWork work = batch.work(network_of(batch).training.batch);
  std::int64_t samples = 0;
  for (const RowRange& site : sizes_of(batch)) samples += work.samples_of(site.count);
  return static_cast<double>(samples) * batch.reporting_share();
}

void GraphTrainer::declare_needs(const Batches& batches) {
  double largest_model = 0;
  double all = 0;
  double largest = 0;
  double certain = 0;  // What the largest run holds on the average rank after its first round.
  double least_saved = 0;
  double most_saved = 0;
  for (const Batch& batch : batches) {
    const double model = network_of(batch).weight_bytes();
    largest_model = std::max(largest_model, model);
    all += bytes(batch);
    largest = std::max(largest, bytes(batch));
    const auto sites = static_cast<double>(sizes_of(batch).size());
    const auto empty =
        static_cast<double>(std::ranges::count(sizes_of(batch), 0, &RowRange::count));
    const double reporting = std::floor((sites - empty) * batch.reporting_share());
    const double own =
        batch.protocol.system.has_clock ? 0 : std::floor(reporting / executor_.ranks());
    double server =
        batch.method.is_baseline() ? 0 : Aggregator::bytes(batch.layout, batch.needs, own);
    // A CPU touches its sum of the updates only once more have come than may wait.
    if (server > 0 && !batch.needs.every_model && !executor_.layout().on_gpu())
      server -= std::max(2 - own, 0.0) * model;
    certain =
        std::max(certain, model + server + own * DeviceArrays::bytes(batch.needs.client_state));
    const bool personal = batch.needs.personal_models;
    most_saved += model * (personal ? std::min(sites, (reporting + 1) * batch.rounds) + 1 : 1);
    if (plan_.runs[batch.index].extendable)
      most_saved += bytes(batch) * (personal ? executor_.ranks() : 1);
    const double parameters = 1.0 * network_of(batch).graph.parameter_count() * sizeof(float);
    least_saved = std::max(least_saved, parameters * (personal ? std::max(1.0, reporting) : 1));
  }
  const double state = std::max(largest, std::min(all, budget_));
  std::vector<const NetworkPlan*> networks;
  networks.reserve(plan_.networks.size());
  for (const NetworkPlan& network : plan_.networks) networks.push_back(&network);
  CohortNeeds cohort;
  for (const auto& [key, recipe] : recipes_) {
    // A client in transit has its weights, payload and earlier state.
    const double bytes = recipe.cohort_bytes(executor_.machine()) +
                         3 * (recipe.cohort - 1) * recipe.network.weight_bytes();
    cohort = {std::max(cohort.clients, recipe.cohort), std::max(cohort.bytes, bytes)};
  }
  jobs_.emplace(plan_.dataset, plan_.shards, networks, state, HUGE_VAL, executor_, cohort);
  const std::string smaller = "lower clients or model.width";
  const int workers = executor_.workers().size();
  executor_.need(
      {Store::device, "the runs' models and state",
       largest > budget_ ? smaller + ", or use more ranks" : "lower run.state_memory_mib", state,
       executor_.on_each_rank(certain)});
  // A worker has its client's weights, payload and earlier state, and an average has its sums.
  executor_.need({Store::device, "models in transit", smaller, (3 * workers + 4) * largest_model});
  // It holds a paused job's three models while it writes a round's sums, which are up to four.
  executor_.need({Store::host, "models in transit", smaller,
                  ((4 + 3 * cohort.clients) * workers + 1) * largest_model});
  executor_.need(final_weights_need(
      most_saved, least_saved, "lower repeats, clients or model.width, or list fewer methods"));
  if (plan_.table.values.empty()) return;
  // Under `central` a job has every row, as floats on the host and on the device.
  executor_.need({Store::host, "the table, and the jobs' scaled rows",
                  "use fewer rows, features or --threads",
                  8.0 * (workers + 1) * static_cast<double>(plan_.table.values.size())});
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
    batch.start(start_.second, {all_images(batch)}, *reducer_, std::ssize(run.sites));
    if (extends(batch)) run.prefix = ended_state(batch);  // Until its arrays are restored.
    run.resumed = executor_.checkpoints().has(run.prefix + "position");
    if (!run.resumed) return;
    executor_.checkpoints().load(run.prefix + "position",
                                 [&](Archive& archive) { run.position_fields(archive); });
  });
}

WorkerContext& GraphTrainer::context_to_predict(Worker& worker, const GraphRun& run) {
  const auto* recipe = static_cast<const Recipe*>(worker.key());
  if (recipe == nullptr || &recipe->network != &run.recipe.network ||
      recipe->prediction_batch != run.recipe.prediction_batch) {
    recipe = &run.recipe;
  }
  return worker.keep<WorkerContext>(recipe, worker, *recipe);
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

void GraphTrainer::add_evaluation_jobs(GraphRun& run, std::vector<ImageJob>& jobs) {
  const NetworkCost& cost = *run.recipe.network.cost;
  run.for_each_score([&](int index, int model) {
    scores_of(run).push_back({index, client_of(run, model)});
    const EvaluatedShard& shard = run.run.evaluated[index];
    for (const auto samples : evaluation_pieces(plan_.shards[shard.shard], run.work.batch)) {
      const std::size_t piece = run.pieces_listed++;
      if (piece == run.pieces.size()) run.pieces.emplace_back();
      if (run.pieces[piece].ended) continue;
      const auto images = static_cast<double>(samples.size());
      executor_.expect("evaluation", {.jobs = 1, .flops = cost.prediction_flops(images)});
      ImageJob& job = jobs.emplace_back(
          job_on(run, model, shard.client, cost.prediction_flops(images) / cost.flops.per_image));
      job.images = {samples};
      job.begun = [&run, piece] { return !run.pieces[piece].probabilities.empty(); };
      const auto predict = [this, &run, piece, part = ShardPart{shard.shard, samples}, model,
                            size = job.size](Worker& worker) {
        WorkerContext& context = context_to_predict(worker, run);
        run.load(model, context);
        JobSamples own = samples_for({&part, 1}, plan_, *jobs_, size, context.stream);
        std::vector<float>& so_far = run.pieces[piece].probabilities;
        const bool ended = own.predict(context.network, so_far, executor_.checkpoints().pause());
        return ended ? std::optional(so_far) : std::nullopt;
      };
      job.define<std::vector<float>>(predict, [&run, piece](std::vector<float> probabilities) {
        run.pieces[piece] = {std::move(probabilities), true};
      });
    }
  });
}

void GraphTrainer::collect_scores(GraphRun& run) const {
  RoundReport& report = run.report;
  const auto values_in = [&](int index) {
    return plan_.shards[run.run.evaluated[index].shard].size() * run.recipe.network.graph.classes();
  };
  for (ShardScore& score : scores_of(run)) {
    while (score.probabilities.size() < values_in(score.evaluated)) {
      std::ranges::copy(run.pieces[run.pieces_collected++].probabilities,
                        std::back_inserter(score.probabilities));
    }
    // After a long server step, stale running statistics can overflow a prediction. Training does
    // not use them and mends them, so only the final scores decide.
    const auto is_finite = [](float value) { return std::isfinite(value); };
    const bool are_final = run.run.keeps_best ? run.shows_best : report.last;
    if (are_final && !std::ranges::all_of(score.probabilities, is_finite))
      report.health = Health::diverged;
  }
  if (report.health == Health::ok) return;
  scores_of(run).clear();
  run.for_each_score([&](int index, int model) {
    scores_of(run).push_back(
        {index, client_of(run, model),
         std::vector(values_in(index), std::numeric_limits<float>::quiet_NaN())});
  });
}

void GraphTrainer::save_final_models() {
  std::vector<ImageJob> jobs;
  for (auto& [index, each] : runs_) {
    GraphRun& run = each;
    if (!run.report.last || run.report.health != Health::ok) continue;
    for (const int model : run.final_models()) {
      const auto store = [this, &run, model](Worker& worker) {
        WorkerContext& context = context_to_predict(worker, run);
        run.load(model, context);
        return hooks_.save(run.recipe.network.graph, context.network.weights());
      };
      jobs.emplace_back(job_on(run, model, kServer, 1))
          .define<std::string>(store, [&run, place = run.report.models.size()](std::string hash) {
            run.report.models[place].hash = std::move(hash);
          });
      run.report.models.push_back({client_of(run, model)});
    }
  }
  executor_.place(jobs, clients_);
  jobs_->map("save", std::move(jobs), false);
}

void GraphTrainer::score(const std::vector<GraphRun*>& runs) {
  std::vector<ImageJob> jobs;
  for (GraphRun* run : runs) {
    if (run->report.health == Health::ok) add_evaluation_jobs(*run, jobs);
  }
  executor_.place(jobs, clients_);
  jobs_->map("predict", std::move(jobs));
  if (executor_.dry()) return;
  for (GraphRun* run : runs) collect_scores(*run);
}

void GraphTrainer::evaluate(Batches& /*batches*/) {
  std::vector<GraphRun*> runs;
  for (auto& [index, run] : runs_) {
    Batch& batch = run.batch;
    if (batch.aggregator) executor_.phases().count(batch.aggregator->reduced_bytes());
    run.report.fit_seconds += std::exchange(batch.aggregation_seconds, 0);
    if (!batch.timelines.empty()) run.report.usage = batch.timelines.front().usage;
    run.report.completed_round = batch.completed_round();
    run.report.trained = run.client_reports();
    run.report.health = batch.health.front();
    run.report.last = batch.last |= run.report.health != Health::ok;
    runs.push_back(&run);
  }
  score(runs);
  for (GraphRun* run : std::exchange(runs, {})) {
    RoundReport& report = run->report;
    if (!run->run.keeps_best) continue;
    if (!executor_.dry() && report.health == Health::ok && !report.scores.empty()) {
      run->stopped_early = run->validate(hooks_.validate(report), executor_);
      report.last = run->batch.last |= run->stopped_early;
      if (report.last && report.best_round == 0) report.health = Health::diverged;
    }
    run->shows_best = report.last;
    if (report.last) runs.push_back(run);
  }
  if (!runs.empty()) score(runs);
  if (!executor_.dry()) {
    save_final_models();
    executor_.phases().enter("evaluate");
    for (auto& [index, run] : runs_) hooks_.report(run.report);
    keep_ended_states();
  }
  std::erase_if(runs_, [](const auto& run) { return run.second.report.last; });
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
