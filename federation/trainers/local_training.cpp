#include "federation/trainers/local_training.hpp"

#include <cmath>

namespace fedbench {

bool train_locally(Network& network, const LocalTraining& training, LocalProgress& progress) {
  while (!progress.ended) {
    const int epoch = progress.epochs + 1;
    const auto order = shuffled(training.rows, training.key.with("order").with(epoch));
    std::optional<double> loss =
        network.train(training.images, order, training.key.with("dropout").with(epoch),
                      progress.place, training.pause);
    if (loss && std::isfinite(*loss)) {
      network.precise_bn(training.images, order);  // After a pause, it gives the same bits again.
      loss = training.selection_loss();
    }
    if (!loss) return false;

    progress.epochs = epoch;
    progress.place = {};
    if (*loss < progress.best_loss) {
      progress.best_loss = *loss;
      progress.best_epoch = epoch;
      network.keep_weights();
      training.on_best_epoch();
    }
    progress.ended = !std::isfinite(*loss) || epoch == training.stopping.max_epochs ||
                     epoch - progress.best_epoch == training.stopping.patience;
    if (progress.ended && progress.best_epoch > 0 && progress.best_epoch < epoch) {
      network.restore_kept_weights();
    }
  }
  return true;
}

}  // namespace fedbench
