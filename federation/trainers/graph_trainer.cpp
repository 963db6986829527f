#include "federation/trainers/graph_trainer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace fedbench {
namespace {

/// This many images outweigh loading the model, which each job does.
constexpr std::size_t kImagesInAnEvaluationJob = 128;

const std::vector<RowRange>& sizes_of(const Batch& batch) {
  return static_cast<const StoredClients&>(*batch.federations.front().clients).rows;
}

double all_images(const Batch& batch) {
  double images = 0;
  for (const RowRange& site : sizes_of(batch)) images += site.count;
  return images;
}

int client_of(const GraphRun& run, int model) {
  return model == kGlobalModel ? kServer : run.sites[model].client;
}

}  // namespace

GraphTrainer::GraphTrainer(const GraphPlan& plan, GraphHooks hooks, Executor& executor,
                           double budget)
    : plan_(plan),
      hooks_(std::move(hooks)),
      executor_(executor),
      budget_(budget),
      layout_(plan.network.graph, plan.network.training.first_trained_stage),
      options_{{0.0F, plan.network.training}} {
  for (const MethodRun& run : plan.runs) {
    clients_ = std::max(clients_, static_cast<int>(run.train.size()));
    const float rate = run.protocol.sgd_rate;
    if (rate == 0) continue;
    TrainingOptions& sgd = options_[rate] = plan.network.training;
    sgd.optimiser = OptimiserKind::sgd;
    sgd.learning_rate = rate;
    sgd.momentum = 0;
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
    batches.emplace_back(batches.size(), run.protocol, std::vector{federation}, layout_);
  }
  declare_needs(batches);
  return batches;
}

double GraphTrainer::bytes(const Batch& batch) const {
  const double model = plan_.network.weight_bytes();
  const double state = DeviceArrays::bytes(batch.needs.client_state);
  const double sites = std::ceil(static_cast<double>(sizes_of(batch).size()) / executor_.ranks());
  // A baseline's sites keep their optimiser's two moments as well.
  if (batch.method.is_baseline()) return model + sites * (state + 2 * model);
  const double senders = std::ceil(sites * batch.protocol.participation.sampling);
  return model + std::min(sites, senders * batch.rounds) * state +
         Aggregator::bytes(layout_, batch.needs, senders);
}

double GraphTrainer::work(const Batch& batch) const {
  return all_images(batch) * batch.epochs * batch.reporting_share();
}

void GraphTrainer::declare_needs(const Batches& batches) {
  const double model = plan_.network.weight_bytes();
  double all = 0;
  double largest = 0;
  double certain = 0;  // What the largest run holds on the average rank after its first round.
  double fewest_models = 1;
  double most_models = 0;
  for (const Batch& batch : batches) {
    all += bytes(batch);
    largest = std::max(largest, bytes(batch));
    const auto sites = static_cast<double>(sizes_of(batch).size());
    const auto empty =
        static_cast<double>(std::ranges::count(sizes_of(batch), 0, &RowRange::count));
    const double reporting = std::floor((sites - empty) * batch.reporting_share());
    const double own = std::floor(reporting / executor_.ranks());
    const double server =
        batch.method.is_baseline() ? 0 : Aggregator::bytes(layout_, batch.needs, own);
    certain =
        std::max(certain, model + server + own * DeviceArrays::bytes(batch.needs.client_state));
    most_models +=
        batch.needs.personal_models ? std::min(sites, (reporting + 1) * batch.rounds) + 1 : 1;
    if (batch.needs.personal_models) fewest_models = std::max(fewest_models, reporting);
  }
  const double state = std::max(largest, std::min(all, budget_));
  jobs_.emplace(plan_.dataset, plan_.shards, std::vector{&plan_.network}, state, HUGE_VAL,
                executor_);

  const std::string smaller = "lower clients or model.width";
  const int workers = executor_.workers().size();
  executor_.need(
      {Store::device, "the runs' models and state",
       largest > budget_ ? smaller + ", or use more ranks" : "lower run.state_memory_mib", state,
       executor_.on_each_rank(certain)});
  // A worker has its client's weights, payload and earlier state, and an average has its sums.
  executor_.need({Store::device, "models in transit", smaller, (3 * workers + 4) * model});
  // It holds a paused job's three models while it writes a round's sums, which are up to four.
  executor_.need({Store::host, "models in transit", smaller, (7 * workers + 1) * model});
  executor_.need(final_weights_need(
      most_models * model, fewest_models * plan_.network.graph.parameter_count() * sizeof(float),
      "lower repeats, clients or model.width, or list fewer methods"));
}

void GraphTrainer::start(Batch& batch) {
  const TrainingOptions& options = options_.at(batch.protocol.sgd_rate);
  GraphRun& run = runs_.try_emplace(batch.index, plan_, batch, options).first->second;
  batch.begin_round(1);
  if (executor_.dry()) return;
  executor_.phases().enter("initialise");
  executor_.together([&] {
    if (start_.first != run.run.start)
      start_ = {run.run.start, hooks_.starting_weights(run.run.start)};
    batch.start(start_.second, {all_images(batch)}, *reducer_, std::ssize(run.sites));
    run.resumed = executor_.checkpoints().has(run.prefix + "position");
    if (!run.resumed) return;
    executor_.checkpoints().load(run.prefix + "position",
                                 [&](Archive& archive) { run.position_fields(archive); });
  });
}

WorkerContext& GraphTrainer::context_of(Worker& worker, const TrainingOptions* options) const {
  if (options == nullptr) options = static_cast<const TrainingOptions*>(worker.key());
  if (options == nullptr) options = &options_.at(0);
  return worker.keep<WorkerContext>(options, worker, plan_.network.graph, *options);
}

/// Runs tasks with the plan's optimiser, since a baseline's site saves its own through the network.
void GraphTrainer::run_here(const std::vector<WorkerTask>& tasks) {
  const TrainingOptions* options = &options_.at(0);
  std::vector<Task> all;
  all.reserve(tasks.size());
  for (const WorkerTask& task : tasks) {
    all.push_back({options, 1, [&](Worker& worker) { task(context_of(worker, options)); }});
  }
  executor_.workers().run(all);
}

ImageJob GraphTrainer::job_on(const GraphRun& run, int model, int client, double cost) const {
  ImageJob job{{.placement = {client, cost}, .key = &options_.at(0)},
               plan_.network.graph.input_size()};
  if (model != kGlobalModel) job.placement = {run.sites[model].client, cost, run.sites[model].rank};
  return job;
}

ImageJob GraphTrainer::training_job(GraphRun& run, std::size_t job) {
  Site& site = run.sites[run.reporting[job]];
  const auto images = static_cast<double>(site.images);
  ImageJob training = job_on(run, run.reporting[job], kServer, images * run.batch.epochs);
  for (const int owner : site.owners)
    training.images.emplace_back(plan_.shards[run.run.train[owner]]);
  training.key = &run.training;
  training.begun = [&run, job] { return run.own_jobs.at(job).begun(); };
  training.name =
      run.run.protocol.method + (site.client == kServer ? "" : fmt::format("@{}", site.client));
  training.bytes = plan_.network.cost->least_bytes(images);
  executor_.expect(run.run.protocol.method, plan_.network.cost->training(images, run.batch.epochs));
  const auto train = [this, &run, &site, job, images](Worker& worker) {
    const std::string name =
        fmt::format("{}: {}", client_name(site.client), run.run.protocol.method);
    const NamedRange range(worker.stream().device(), name.c_str());
    const auto result =
        run.train(job, context_of(worker, &run.training),
                  jobs_->images(plan_.network.graph.input_size()), executor_.checkpoints().pause(),
                  [&] { executor_.progress().advance_share(images / own_cost_); });
    if (result)
      executor_.phases().add({.samples = site.images * run.batch.epochs, .client_updates = 1});
    return result;
  };
  training.define<SiteResult>(train, [&run, &site, job](SiteResult result) {
    run.results[job] = result;
    site.last_round = run.batch.round;
  });
  return training;
}

/// Jobs that ended before a resume are placed too, since a rank must take over what they left.
void GraphTrainer::open_round(Batches& /*batches*/) {
  executor_.phases().enter("initialise");
  start_ = {-1, {}};
  std::vector<ImageJob> jobs;
  for (auto& [index, run] : runs_) {
    if (run.report.round != run.batch.round) run.begin_round();
    for (std::size_t job = 0; job < run.reporting.size() && !run.batch.closed; ++job) {
      jobs.push_back(training_job(run, job));
    }
  }
  executor_.place(jobs, clients_);

  own_cost_ = 0;
  auto next = jobs.begin();
  for (auto& [index, run] : runs_) {
    if (run.batch.closed) continue;
    std::vector<int> ranks(run.reporting.size());
    for (std::size_t job = 0; job < ranks.size(); ++job, ++next) {
      ranks[job] = next->placement.rank;
      if (run.results[job]) continue;
      if (ranks[job] == executor_.rank()) own_cost_ += next->placement.cost;
      training_.push_back(std::move(*next));
    }
    run.open_round(ranks, executor_);
  }

  if (std::ranges::none_of(runs_, [](const auto& run) { return run.second.resumed; })) return;
  executor_.phases().enter("resume");
  executor_.together([&] {
    std::vector<WorkerTask> tasks;
    for (auto& [index, run] : runs_) {
      if (std::exchange(run.resumed, false)) run.array_tasks(executor_, true, tasks);
    }
    run_here(tasks);
  });
}

void GraphTrainer::fit(Batches& /*batches*/) {
  jobs_->map("train", std::exchange(training_, {}));
  executor_.phases().enter("average");
  for (auto& [index, run] : runs_) {
    if (!run.batch.closed) run.count_results();
  }
}

/// A shard is cut into pieces, so that many ranks and workers can share it. They are whole batches,
/// so an image has the same batch as in one job.
void GraphTrainer::add_evaluation_jobs(GraphRun& run, std::vector<ImageJob>& jobs) {
  const NetworkCost& cost = *plan_.network.cost;
  const auto most = round_up<std::size_t>(kImagesInAnEvaluationJob, run.training.batch);
  std::size_t piece = 0;
  run.for_each_score([&](int index, int model) {
    run.report.scores.push_back({index, client_of(run, model)});
    const EvaluatedShard& shard = run.run.evaluated[index];
    const std::span all(plan_.shards[shard.shard]);
    for (std::size_t first = 0; first < all.size(); first += most, ++piece) {
      if (piece == run.pieces.size()) run.pieces.emplace_back();
      if (run.pieces[piece].ended) continue;
      const auto samples = all.subspan(first, std::min(most, all.size() - first));
      const auto images = static_cast<double>(samples.size());
      executor_.expect("evaluation", {.jobs = 1, .flops = cost.prediction_flops(images)});
      ImageJob& job = jobs.emplace_back(job_on(
          run, model, shard.client, images * cost.flops.per_prediction / cost.flops.per_image));
      job.images = {samples};
      job.begun = [&run, piece] { return !run.pieces[piece].probabilities.empty(); };
      const auto predict = [this, &run, piece, samples, model, size = job.size](Worker& worker) {
        WorkerContext& context = context_of(worker, nullptr);
        run.load(model, context);
        const CachedImages& cached = jobs_->images(size);
        std::vector<float>& so_far = run.pieces[piece].probabilities;
        const bool ended = context.network.predict(cached.images(), cached.rows_of(samples), so_far,
                                                   executor_.checkpoints().pause());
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
    return plan_.shards[run.run.evaluated[index].shard].size() * plan_.network.graph.classes();
  };
  auto piece = run.pieces.begin();
  for (ShardScore& score : report.scores) {
    while (score.probabilities.size() < values_in(score.evaluated)) {
      std::ranges::copy(piece++->probabilities, std::back_inserter(score.probabilities));
    }
    // After a long server step, stale running statistics can overflow a prediction. Training does
    // not use them and mends them, so only the final scores decide.
    const auto is_finite = [](float value) { return std::isfinite(value); };
    if (report.last && !std::ranges::all_of(score.probabilities, is_finite))
      report.health = Health::diverged;
  }
  if (report.health == Health::ok) return;
  report.scores.clear();
  run.for_each_score([&](int index, int model) {
    report.scores.push_back(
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
        WorkerContext& context = context_of(worker, nullptr);
        run.load(model, context);
        return hooks_.save(context.network.weights());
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

void GraphTrainer::evaluate(Batches& /*batches*/) {
  std::vector<ImageJob> jobs;
  for (auto& [index, run] : runs_) {
    Batch& batch = run.batch;
    if (batch.aggregator) executor_.phases().count(batch.aggregator->reduced_bytes());
    run.report.fit_seconds += std::exchange(batch.aggregation_seconds, 0);
    run.report.trained = run.client_reports();
    run.report.health = batch.health.front();
    run.report.last = batch.last |= run.report.health != Health::ok;
    if (run.report.health == Health::ok) add_evaluation_jobs(run, jobs);
  }
  executor_.place(jobs, clients_);
  jobs_->map("predict", std::move(jobs));
  if (!executor_.dry()) {
    for (auto& [index, run] : runs_) collect_scores(run);
    save_final_models();
    executor_.phases().enter("evaluate");
    for (auto& [index, run] : runs_) hooks_.report(run.report);
  }
  std::erase_if(runs_, [](const auto& run) { return run.second.report.last; });
}

void GraphTrainer::save(Batches& /*active*/, const Batches& waiting) {
  Checkpointer& checkpoints = executor_.checkpoints();
  std::vector<WorkerTask> tasks;
  for (auto& [index, each] : runs_) {
    each.array_tasks(executor_, false, tasks);
    if (index % executor_.ranks() != executor_.rank()) continue;
    tasks.emplace_back([&checkpoints, &run = each](WorkerContext&) {
      checkpoints.put(run.prefix + "position",
                      [&](Archive& archive) { run.position_fields(archive); });
    });
  }
  run_here(tasks);
  // A run that was under way before a resume may now be waiting for memory.
  for (const Batch& batch : waiting) {
    if (executor_.rank() != 0) break;
    for (const std::string& name : checkpoints.names(prefix_of(batch))) checkpoints.keep(name);
  }
}

}  // namespace fedbench
