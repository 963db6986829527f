// The federation's training jobs.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "federation/ensemble/member_trainer.hpp"

namespace fedbench {

void MemberTrainer::load_images(std::span<const TrainingJob> jobs) {
  const std::vector<Assignment> assigned = assign(jobs);
  ImageNeeds needs;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    if (assigned[index].rank != world_.rank()) continue;
    const TrainingJob& job = jobs[index];
    for (const Shards& shards : {job.train, job.selection, job.scored}) {
      needs[graph(job.start.model).input_size()].insert(shards.begin(), shards.end());
    }
  }
  load(needs);
}

std::vector<Trained> MemberTrainer::train(std::span<const TrainingJob> jobs,
                                          const std::function<void(double)>& advance) {
  load_images(jobs);
  const std::vector<Assignment> assigned = assign(jobs);
  MemberNeeds needs;
  double own_cost = 0;
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    if (assigned[job].rank == kEnded) continue;
    needs[jobs[job].start.id].insert(assigned[job].rank);
    if (assigned[job].rank != world_.rank()) continue;
    own_cost += assigned[job].cost;
    own_jobs_.try_emplace(job, checkpoints_, fmt::format("training/{}/job/{}", trainings_, job));
  }
  const std::size_t spilled_before = store_.spilled_bytes();
  phases_.enter("move");
  phases_.count(directory_.deliver(needs));

  const auto train_job = [&](std::size_t job, Worker& worker) {
    return train_one(jobs[job], own_jobs_.at(job), worker,
                     [&](double fraction) { advance(fraction * assigned[job].cost / own_cost); });
  };
  const auto ended = [&](std::size_t job, const Outcome& outcome) {
    const auto [rank, model, cost] = assigned[job];
    trained_[job] = {.epochs = outcome.epochs, .rank = rank, .seconds = outcome.seconds};
    if (outcome.hash.empty()) return;
    trained_[job].model = {{{outcome.hash, model}}};
    directory_.add(outcome.hash, graph(model).size, rank);
    created_.erase(outcome.hash);  // Training may have changed nothing.
  };
  run("train", assigned,
      {train_job, ended, [&](std::size_t job) { return own_jobs_.at(job).begun(); },
       checkpoints_.pause()});
  phases_.count("spill", store_.spilled_bytes() - spilled_before);

  std::vector<Trained> trained;
  for (auto& [job, outcome] : std::exchange(trained_, {})) trained.push_back(std::move(outcome));
  own_jobs_.clear();
  ++trainings_;
  return trained;
}

std::optional<MemberTrainer::Outcome> MemberTrainer::train_one(
    const TrainingJob& job, PausedJob& paused, Worker& worker,
    const std::function<void(double)>& advance) {
  const Stopwatch stopwatch;
  const std::string name = fmt::format("{}: {}", client_name(job.client),
                                       plan_.models[job.start.model].spec.architecture);
  const NamedRange range(worker.stream().device(), name.c_str());
  Network& network = load(job.start, worker);
  JobProgress progress;
  if (const std::optional<Snapshot> state = paused.take()) progress = restore_job(*state, network);

  const CachedImages& cached = images_.cached(network.graph().input_size());
  const double epoch_fraction = 1.0 / plan_.stopping.max_epochs;
  WorkDone done;
  const auto score = [&](const Shards& shards, std::vector<std::vector<float>>& probabilities) {
    const Stopwatch scoring;
    const NamedRange inner(worker.stream().device(), "evaluate");
    const bool ended = predict_each(network, shards, probabilities);
    done.scoring_seconds += scoring.elapsed().count();
    return ended;
  };
  std::vector<std::vector<float>> scored;
  const auto selection_loss = [&]() -> std::optional<double> {
    if (!score(job.selection, progress.latest)) return std::nullopt;
    scored = std::exchange(progress.latest, {});
    std::vector<float> joined;
    for (const auto& part : scored) joined.insert(joined.end(), part.begin(), part.end());
    advance(epoch_fraction);
    const Metrics metrics = scores_.metrics(joined, job.selection);
    return plan_.models[job.start.model].training.balance_classes ? metrics.balanced_loss
                                                                  : metrics.loss;
  };
  Shards shards = job.selection;
  std::ranges::copy_if(job.scored, std::back_inserter(shards),
                       [&](int shard) { return std::ranges::count(job.selection, shard) == 0; });

  const LocalTraining training{.images = cached.images(),
                               .rows = cached.rows_of(scores_.samples(job.train)),
                               .stopping = plan_.stopping,
                               .key = job.key,
                               .selection_loss = selection_loss,
                               .on_best_epoch = [&] { progress.best = std::move(scored); },
                               .pause = checkpoints_.pause()};
  const bool ended = train_locally(network, training, progress.training) &&
                     (progress.best.empty() || score(shards, progress.best));
  done.seconds = stopwatch.elapsed().count();
  if (ended) {
    done.samples = std::ssize(training.rows) * progress.training.epochs;
    done.client_updates = 1;
  }
  phases_.add(done);
  if (!ended) {
    progress.seconds += done.seconds;
    paused.hold(snapshot_of(progress, network));
    return std::nullopt;
  }

  advance(1 - progress.training.epochs * epoch_fraction);
  Outcome outcome{.epochs = progress.training.epochs};
  if (!progress.best.empty()) {
    outcome.hash = keep(job.start.model, network.weights());
    outcome.shards = std::move(shards);
    outcome.probabilities = std::move(progress.best);
  }
  outcome.seconds = progress.seconds + stopwatch.elapsed().count();
  return outcome;
}

}  // namespace fedbench
