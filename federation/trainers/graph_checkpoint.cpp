// A graph run's state in a checkpoint. The server's file and each site's have the round of their
// last change in their names, so that one is written only once.
#include <fmt/format.h>

#include "federation/trainers/graph_run.hpp"
#include "federation/trainers/local_training.hpp"

namespace fedbench {

void GraphRun::position_fields(Archive& archive) {
  int round = batch.round;
  archive.int64("round", round);
  if (archive.restoring()) {
    batch.begin_round(round);
    begin_round();
  }
  archive.int64("closed", batch.closed);
  archive.int64("diverged", report.health);
  if (archive.restoring()) batch.health.front() = report.health;
  archive.int64("bytes_to_server", report.usage.bytes_to_server);
  archive.int64("bytes_to_clients", report.usage.bytes_to_clients);
  archive.real("training_seconds", report.training_seconds);
  archive.real("fit_seconds", report.fit_seconds);
  for (Site& site : sites) archive.int32("sites/last_round", site.last_round);
  if (!batch.timelines.empty())
    archive.real("masking_seconds", batch.timelines.front().usage.masking_seconds);
  for (Site& site : std::span(sites).first(batch.needs.asynchrony ? sites.size() : 0)) {
    archive.int32("sites/early_round", site.early_round);
    archive.real("sites/early_loss", site.early_loss);
  }

  if (run.keeps_best) {
    archive.int64("best_round", report.best_round);
    archive.real("best_score", best_score);
    for (Site& site : sites) archive.int32("sites/best_round", site.best_round);
  }
  std::vector<std::int32_t> ended;
  for (int job = 0; job < std::ssize(results); ++job) {
    if (results[job]) ended.push_back(job);
  }
  archive.array("turns/number", ended);
  for (const std::int32_t job : ended) {
    SiteResult result = results.at(job).value_or(SiteResult{});
    bool sound = result.health == Health::ok;
    archive.real("turns/loss", result.loss);
    archive.real("turns/seconds", result.seconds);
    archive.int32("turns/sound", sound);
    if (archive.has("turns/health")) archive.int32("turns/health", result.health);
    if (!sound && result.health == Health::ok) result.health = Health::diverged;
    results[job] = result;
  }

  archive.size_as("pieces/size", pieces);
  for (auto& [probabilities, is_whole] : pieces) {
    std::size_t size = is_whole ? probabilities.size() : 0;
    archive.int64("pieces/size", size);
    is_whole = size > 0;
    if (is_whole) archive.values("pieces/probabilities", probabilities, size);
  }
}

void GraphRun::array_tasks(Executor& executor, bool restoring, std::vector<WorkerTask>& tasks) {
  Checkpointer& checkpoints = executor.checkpoints();
  const auto is_own = [&](int number) { return number % executor.ranks() == executor.rank(); };
  const auto file = [&](const std::string& name, bool is_constant,
                        std::function<void(Archive&, WorkerContext&)> fields) {
    if (!restoring && is_constant && checkpoints.keep(name)) return;
    tasks.emplace_back(
        [&checkpoints, name, restoring, fields = std::move(fields)](WorkerContext& worker) {
          const Fields bound = [&](Archive& archive) { fields(archive, worker); };
          restoring ? checkpoints.load(name, bound) : checkpoints.put(name, bound);
        });
  };

  // Until its first round closes, a server is as it started.
  const int closed_rounds = batch.closed ? batch.round : batch.round - 1;
  if (batch.aggregator && closed_rounds > 0 && (restoring || is_own(batch.index))) {
    file(fmt::format("{}server/{}", prefix, closed_rounds), true,
         [this](Archive& archive, WorkerContext& worker) {
           batch.server_fields(archive, worker.stream);
         });
  }
  if (batch.aggregator && report.best_round > 0 && (restoring || is_own(batch.index))) {
    file(fmt::format("{}best/{}", prefix, report.best_round), true,
         [this](Archive& archive, WorkerContext& worker) {
           best_server.shape(best_server_arrays(), worker.stream.device());
           best_server.fields(archive, worker.stream);
         });
  }
  for (std::size_t index = 0; index < sites.size(); ++index) {
    Site& site = sites[index];
    const bool has_state = site.trained() && !batch.needs.client_state.empty();
    if (!has_state && site.early_round == 0) continue;
    if (site.rank < 0)
      site.rank = (site.client == kServer ? batch.index : site.client) % executor.ranks();
    if (site.rank != executor.rank()) continue;
    if (site.early_round > 0) {
      file(fmt::format("{}early/{}/{}", prefix, index, site.early_round), true,
           [this, &site](Archive& archive, WorkerContext& worker) {
             site.early.shape(std::array{NamedArray{"update", batch.layout.size}},
                              worker.stream.device());
             site.early.fields(archive, worker.stream);
           });
    }
    if (!has_state) continue;
    if (site.best_round > 0) {
      file(fmt::format("{}best_site/{}/{}", prefix, index, site.best_round), true,
           [this, &site](Archive& archive, WorkerContext& worker) {
             site.best_state.shape(batch.needs.client_state, worker.stream.device());
             site.best_state.fields(archive, worker.stream);
           });
    }
    file(fmt::format("{}site/{}/{}", prefix, index, site.last_round), true,
         [this, &site, restoring](Archive& archive, WorkerContext& worker) {
           site.state.shape(batch.needs.client_state, worker.stream.device());
           site.state.fields(archive, worker.stream);
           if (restoring ? !archive.has("moments") : site.optimiser.moments.bytes() == 0) return;
           if (!restoring) worker.network.restore_optimiser(site.optimiser);
           optimiser_fields(archive, worker.network);
           if (restoring) worker.network.save_optimiser(site.optimiser);
           worker.stream.synchronise();
         });
  }
  if (batch.closed) return;

  const auto sums = [this](Archive& archive, WorkerContext& worker) {
    batch.aggregator->sum_fields(archive, worker.stream);
  };
  if (restoring) {
    for (int number = batch.index;
         const std::string& name : checkpoints.names(name_in_round("sums/"))) {
      if (is_own(number++)) file(name, false, sums);
    }
  } else if (batch.aggregator && batch.aggregator->has_sums()) {
    file(name_in_round(fmt::format("sums/{}", executor.rank())), false, sums);
  }
  for (const auto& [job, paused] : own_jobs) {
    if (!restoring && paused.begun())
      tasks.emplace_back([own = &paused](WorkerContext&) { own->save(); });
    if (!batch.needs.every_model || !results[job]) continue;
    file(name_in_round(fmt::format("model/{}", job)), true,
         [model = batch.aggregator->held_model(0, job)](Archive& archive, WorkerContext& worker) {
           archive.on_device("weights", model.data, model.count, worker.stream);
         });
  }
}

}  // namespace fedbench
