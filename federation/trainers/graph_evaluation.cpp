// The end of the graph trainer's round: its scores, the best round, and a run's final models.
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "federation/trainers/graph_trainer.hpp"

namespace fedbench {
namespace {

std::vector<ShardScore>& scores_of(GraphRun& run) {
  return run.shows_best ? run.report.best_scores : run.report.scores;
}

int client_of(const GraphRun& run, int model) {
  return model == kGlobalModel ? kServer : run.sites[model].client;
}

}  // namespace

WorkerContext& GraphTrainer::context_to_predict(Worker& worker, const GraphRun& run) {
  const auto* recipe = static_cast<const Recipe*>(worker.key());
  if (recipe == nullptr || &recipe->network != &run.recipe.network ||
      recipe->prediction_batch != run.recipe.prediction_batch) {
    recipe = &run.recipe;
  }
  return worker.keep<WorkerContext>(recipe, worker, *recipe);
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

}  // namespace fedbench
