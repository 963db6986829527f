#include "federation/trainers/local_training.hpp"

#include <cmath>

namespace fedbench {

bool train_locally(Network& network, const LocalTraining& training, LocalProgress& progress) {
  const bool stops_early = training.selection_loss != nullptr;
  const std::int64_t rows = training.samples.size();
  const std::int64_t samples = training.work.samples_of(rows);
  while (!progress.ended) {
    const int epoch = progress.epochs + 1;
    const auto [order_key, dropout_key] = training.keys(epoch);
    auto order = shuffled(training.samples.places(), order_key);
    order.resize(std::min(rows, samples - progress.epochs * rows));
    std::optional<double> loss =
        training.samples.train(network, order, dropout_key, progress.place, training.pause);
    if (stops_early && loss && std::isfinite(*loss)) {
      training.samples.precise_bn(network, order);  // After a pause, it gives the same bits again.
      loss = training.selection_loss();
    }
    if (!loss) return false;
    training.after_epoch();
    progress.epochs = epoch;
    progress.place = {};
    progress.loss = *loss;
    progress.ended = !std::isfinite(*loss) || epoch * rows >= samples;
    if (!stops_early) continue;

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
  }
  return true;
}

void optimiser_fields(Archive& archive, Network& network) {
  OptimiserState state = archive.restoring() ? OptimiserState{} : network.optimiser();
  archive.array("moments", state.moments);
  archive.real("beta1_power", state.clock.beta1_power);
  archive.real("beta2_power", state.clock.beta2_power);
  if (archive.restoring()) network.set_optimiser(state.moments, state.clock);
}

void LocalProgress::fields(Archive& archive, Network& network) {
  const auto weights = [&](const char* name, std::vector<float> (Network::*read)() const) {
    std::vector<float> values = archive.restoring() ? std::vector<float>() : (network.*read)();
    archive.values(name, values, network.graph().size);
    if (archive.restoring()) network.set_weights(values);
  };
  archive.int64("epochs", epochs);
  archive.int64("images", place.images);
  archive.real("loss_sum", place.loss_sum);
  archive.real("seconds", seconds);
  if (archive.has("best_epoch")) {
    archive.int64("best_epoch", best_epoch);
    archive.real("best_loss", best_loss);
    archive.int64("ended", ended);
  }
  if (best_epoch > 0 && !ended) {
    weights("best_weights", &Network::kept_weights);
    if (archive.restoring()) network.keep_weights();
  }
  weights("weights", &Network::weights);
  optimiser_fields(archive, network);
}

}  // namespace fedbench
