// One network trained at one client, with early stopping.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "kernels/random.hpp"
#include "models/network.hpp"

namespace fedbench {

struct EarlyStopping {
  int max_epochs = 1;
  int patience = 1;  ///< Stop after so many epochs in a row without a lower loss.
};

struct LocalTraining {
  const DeviceImages& images;
  std::vector<std::int32_t> rows;  ///< Of `images`, to train on.
  EarlyStopping stopping;
  RandomKey key;  ///< For the order of the images, dropout and augmentation.
  /// Called after each epoch, for the loss that decides when to stop. If it gives none, it has
  /// paused, and is called again.
  std::function<std::optional<double>()> selection_loss;
  /// Called next, if that loss is the lowest so far.
  std::function<void()> on_best_epoch;
  Pause pause;
};

struct LocalProgress {
  int epochs = 0;    ///< That have ended.
  EpochPlace place;  ///< In the next.
  int best_epoch = 0;
  double best_loss = std::numeric_limits<double>::infinity();
  bool ended = false;
};

/// Goes on from `progress`, and returns false if it paused. Otherwise it leaves the network with
/// the weights of its best epoch. A loss that is not finite ends the training; if that is the first
/// epoch's, there is no best epoch.
bool train_locally(Network& network, const LocalTraining& training, LocalProgress& progress);

}  // namespace fedbench
