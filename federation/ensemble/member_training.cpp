// The members' training jobs.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "federation/ensemble/member_trainer.hpp"

namespace fedbench {

Work MemberTrainer::expected_work(const TrainingJob& job) const {
  const FederatedModel& model = plan_.models[job.start.model];
  const NetworkCost& cost = *model.cost;
  const double images = plan_.images_in(job.train);
  const double epochs = plan_.work.passes(images);
  Work work = cost.training(images, epochs);
  const double remeasured = std::min(images, cost.batch * model.training.precise_bn_batches);
  work.flops += std::ceil(epochs) * remeasured * cost.flops.per_prediction;
  for (const int shard : job.selection)
    work.flops += std::ceil(epochs) * cost.prediction_flops(plan_.images_in({shard}));
  for (const int shard : job.evaluated) {
    if (job.evaluated != job.selection)
      work.flops += cost.prediction_flops(plan_.images_in({shard}));
  }
  return {job.copies, job.copies * work.steps, job.copies * work.flops};
}

std::vector<Trained> MemberTrainer::train(std::span<const TrainingJob> jobs) {
  std::vector<ImageJob> placed;
  for (const TrainingJob& job : jobs) {
    Shards shards = job.train;
    for (const Shards* more : {&job.selection, &job.evaluated})
      shards.insert(shards.end(), more->begin(), more->end());
    placed.push_back(job_for(
        job.start.model, {job.client, trained_.contains(placed.size()) ? 0 : cost(job)}, shards));
  }
  executor_.place(placed, plan_.clients);

  MemberNeeds needs;
  double own_cost = 0;
  std::vector<ImageJob> left;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    if (trained_.contains(index)) continue;
    const TrainingJob& job = jobs[index];
    const FederatedModel& model = plan_.models[job.start.model];
    ImageJob& next = left.emplace_back(std::move(placed[index]));
    const JobCost placement = next.placement;
    next.name = fmt::format("{}@{}", model.spec.architecture,
                            job.client == kServer ? "central" : std::to_string(job.client));
    next.bytes = model.cost->least_bytes(plan_.images_in(job.train));
    next.copies = job.copies;
    executor_.expect(trainings_ == 0 ? "round 1, " + model.spec.architecture : "later rounds",
                     expected_work(job));
    needs[job.start.id].insert(placement.rank);
    if (placement.rank == executor_.rank()) {
      own_cost += placement.cost;
      own_jobs_.try_emplace(index, executor_.checkpoints(),
                            fmt::format("training/{}/job/{}", trainings_, index));
    }
    next.begun = [this, index] { return own_jobs_.at(index).begun(); };
    const auto work = [&, index, placement](Worker& worker) {
      return train_one(job, own_jobs_.at(index), worker, placement.cost / own_cost);
    };
    next.define<Outcome>(work, [&, index, placement](Outcome outcome) {
      cache(outcome);
      trained_[index] = {
          .epochs = outcome.epochs, .rank = placement.rank, .seconds = outcome.seconds};
      if (outcome.hash.empty()) return;
      trained_[index].model = {{{outcome.hash, job.start.model}}};
      directory_.add(outcome.hash, model.graph.size, placement.rank);
      created_.erase(outcome.hash);  // Training may have changed nothing.
    });
  }

  PhaseLog& phases = executor_.phases();
  const std::size_t spilled_before = store_.spilled_bytes();
  phases.enter("move");
  if (!executor_.dry()) phases.count(directory_.deliver(needs));
  jobs_.map("train", std::move(left));
  phases.enter("vote");
  phases.count("spill", store_.spilled_bytes() - spilled_before);

  std::vector<Trained> trained;
  for (auto& [job, outcome] : std::exchange(trained_, {})) trained.push_back(std::move(outcome));
  own_jobs_.clear();
  ++trainings_;
  return trained;
}

/// `share` is the job's part of this rank's work, for the progress bar.
std::optional<MemberTrainer::Outcome> MemberTrainer::train_one(const TrainingJob& job,
                                                               PausedJob& paused, Worker& worker,
                                                               double share) {
  const Stopwatch stopwatch;
  const FederatedModel& model = plan_.models[job.start.model];
  const std::string name = fmt::format("{}: {}", client_name(job.client), model.spec.architecture);
  const NamedRange range(worker.stream().device(), name.c_str());
  Network& network = load(job.start, worker);
  JobProgress progress;
  const Fields fields = [&](Archive& archive) { progress.fields(archive, network); };
  if (const std::optional<Snapshot> state = paused.take()) state->restore(fields);

  WorkDone done;
  const auto evaluate = [&](const Shards& shards, std::vector<std::vector<float>>& probabilities) {
    const Stopwatch evaluating;
    const NamedRange inner(worker.stream().device(), "evaluate");
    const bool ended = predict_each(network, shards, probabilities, worker.stream());
    done.scoring_seconds += evaluating.elapsed().count();
    return ended;
  };
  std::vector<std::vector<float>> latest;
  const auto selection_loss = [&]() -> std::optional<double> {
    if (!evaluate(job.selection, progress.latest)) return std::nullopt;
    latest = std::exchange(progress.latest, {});
    std::vector<float> joined;
    for (const auto& part : latest) joined.insert(joined.end(), part.begin(), part.end());
    const Metrics metrics = scores_.metrics(joined, job.selection);
    return model.training.balance_classes ? metrics.balanced_loss : metrics.loss;
  };
  const auto max_epochs =
      static_cast<int>(std::ceil(plan_.work.passes(plan_.images_in(job.train))));
  const auto advance = [&](int epochs) {
    executor_.progress().advance_share(share * epochs / max_epochs);
  };
  JobSamples samples(jobs_.cache(), model.graph.input_size(), scores_.samples(job.train),
                     worker.stream());
  const LocalTraining training{.samples = samples,
                               .work = plan_.work,
                               .keys =
                                   [&](int epoch) {
                                     return std::pair(job.key.with("order").with(epoch),
                                                      job.key.with("dropout").with(epoch));
                                   },
                               .after_epoch = [&] { advance(1); },
                               .pause = executor_.checkpoints().pause(),
                               .selection_loss = selection_loss,
                               .on_best_epoch = [&] { progress.best = std::move(latest); },
                               .patience = plan_.patience};
  Shards shards = job.selection;
  std::ranges::copy_if(job.evaluated, std::back_inserter(shards),
                       [&](int shard) { return std::ranges::count(job.selection, shard) == 0; });
  network.scale_rate(job.rate_factor);
  const bool ended = train_locally(network, training, progress.training) &&
                     (progress.best.empty() || evaluate(shards, progress.best));

  const int epochs = progress.training.epochs;
  done.seconds = stopwatch.elapsed().count();
  done.samples =
      ended ? std::min(samples.size() * epochs, plan_.work.samples_of(samples.size())) : 0;
  done.client_updates = ended ? 1 : 0;
  executor_.phases().add(done);
  progress.training.seconds += done.seconds;
  if (!ended) {
    paused.hold(Snapshot::of(fields));
    return std::nullopt;
  }
  advance(max_epochs - epochs);
  if (progress.best.empty()) return Outcome{"", epochs, progress.training.seconds};
  return Outcome{keep(job.start.model, network.weights()), epochs, progress.training.seconds,
                 std::move(shards), std::move(progress.best)};
}

}  // namespace fedbench
