#include "federation/trainers/local_training.hpp"

#include <algorithm>
#include <cmath>

namespace fedbench {
namespace {

/// Counts the epoch that has just been trained. Returns false if its selection loss paused.
bool end_epoch(Network& network, const LocalTraining& training, std::span<const std::int32_t> order,
               LocalProgress& progress) {
  const bool stops_early = training.selection_loss != nullptr;
  std::optional<double> loss = progress.place.loss_sum / static_cast<double>(order.size());
  if (stops_early && std::isfinite(*loss)) {
    training.samples.precise_bn(network, order);  // After a pause, it gives the same bits again.
    loss = training.selection_loss();
  }
  if (!loss) return false;
  training.after_epoch();
  const int epoch = ++progress.epochs;
  const std::int64_t rows = training.samples.size();
  progress.place = {};
  progress.loss = *loss;
  progress.ended = !std::isfinite(*loss) || epoch * rows >= training.work.samples_of(rows);
  if (!stops_early) return true;

  if (*loss < progress.best_loss) {
    progress.best_loss = *loss;
    progress.best_epoch = epoch;
    network.keep_weights();
    training.on_best_epoch();
  }
  progress.ended |= epoch - progress.best_epoch == training.patience;
  if (progress.ended && progress.best_epoch > 0 && progress.best_epoch < epoch) {
    network.restore_kept_weights();
  }
  return true;
}

/// It pauses only between steps. The loss is the mean over all of them.
bool train_privately(Network& network, const LocalTraining& training, LocalProgress& progress) {
  const std::int64_t rows = training.samples.size();
  const auto [order_key, dropout_key] = training.keys(1);
  const PrivateAveraging rule(training.privacy, rows, order_key);
  while (progress.epochs < training.work.steps_of(rows)) {
    const int step = ++progress.epochs;
    EpochPlace place;
    JobSamples::train(
        network, {{{&training.samples, rule.batch(step, rows), dropout_key.with(step), &place}}},
        {});
    network.take_private_step(rule.expected_clients(),
                              training.privacy.noise_multiplier * rule.clip(),
                              rule.noise_key(step));
    progress.place.images += place.images;
    progress.place.loss_sum += place.loss_sum;
    if (step % divide_up(rows, training.work.batch) == 0) training.after_epoch();
    if (training.pause.wanted()) return false;
  }
  progress.loss = progress.place.loss_sum / std::max(progress.place.images, 1);
  return true;
}

}  // namespace

bool train_locally(Network& network, std::span<const LocalTraining> clients,
                   std::span<LocalProgress> progress) {
  if (clients.front().privacy.enabled())
    return train_privately(network, clients.front(), progress.front());
  while (!std::ranges::all_of(progress, &LocalProgress::ended)) {
    std::vector<JobSamples::Epoch> epochs(clients.size());
    for (std::size_t client = 0; client < clients.size(); ++client) {
      const LocalTraining& training = clients[client];
      LocalProgress& own = progress[client];
      if (own.ended) continue;
      const std::int64_t rows = training.samples.size();
      const auto [order_key, dropout_key] = training.keys(own.epochs + 1);
      epochs[client] = {&training.samples, shuffled(training.samples.places(), order_key),
                        dropout_key, &own.place};
      epochs[client].order.resize(
          std::min(rows, training.work.samples_of(rows) - own.epochs * rows));
    }
    if (!JobSamples::train(network, epochs, clients.front().pause)) return false;
    for (std::size_t client = 0; client < clients.size(); ++client) {
      if (progress[client].ended) continue;
      if (!end_epoch(network, clients[client], epochs[client].order, progress[client]))
        return false;
    }
  }
  return true;
}

bool train_locally(Network& network, const LocalTraining& training, LocalProgress& progress) {
  return train_locally(network, {&training, 1}, {&progress, 1});
}

void optimiser_fields(Archive& archive, Network& network, int client) {
  OptimiserState state = archive.restoring() ? OptimiserState{} : network.optimiser(client);
  archive.array("moments", state.moments);
  archive.real("beta1_power", state.clock.beta1_power);
  archive.real("beta2_power", state.clock.beta2_power);
  if (archive.restoring()) network.set_optimiser(state.moments, state.clock, client);
}

void LocalProgress::fields(Archive& archive, Network& network, int client) {
  const auto weights = [&](const char* name, const auto& read) {
    std::vector<float> values = archive.restoring() ? std::vector<float>() : read();
    archive.values(name, values, network.graph().size);
    if (archive.restoring()) network.set_weights(values, client);
  };
  archive.int64("epochs", epochs);
  archive.int64("images", place.images);
  archive.real("loss_sum", place.loss_sum);
  archive.real("seconds", seconds);
  if (archive.has("loss")) archive.real("loss", loss);
  if (archive.has("best_epoch")) {
    archive.int64("best_epoch", best_epoch);
    archive.real("best_loss", best_loss);
    archive.int64("ended", ended);
  }
  if (best_epoch > 0 && !ended) {
    weights("best_weights", [&] { return network.kept_weights(); });
    if (archive.restoring()) network.keep_weights();
  }
  weights("weights", [&] { return network.weights(client); });
  optimiser_fields(archive, network, client);
}

}  // namespace fedbench
