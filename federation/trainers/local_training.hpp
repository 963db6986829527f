// A network trained at one client, or at each of a cohort, by the round loop or for an ensemble.
#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "federation/aggregation/privacy.hpp"
#include "federation/simulation/local_work.hpp"
#include "federation/trainers/job_samples.hpp"
#include "kernels/random.hpp"
#include "models/network.hpp"
#include "record/snapshot.hpp"

namespace fedbench {

struct LocalTraining {
  JobSamples& samples;
  LocalWork work;  ///< The most that it trains.
  /// An epoch's keys: for the order of the images, and for dropout and augmentation. Epochs count
  /// from 1.
  std::function<std::pair<RandomKey, RandomKey>(int epoch)> keys;
  std::function<void()> after_epoch = [] {};
  Pause pause;
  /// If enabled, it takes DP-SGD's steps, on a network that has their clip.
  PrivacyOptions privacy;

  /// For early stopping: called after each epoch, for the loss that decides. If it gives none, it
  /// has paused, and is called again.
  std::function<std::optional<double>()> selection_loss;
  /// Called next, if that loss is the lowest so far.
  std::function<void()> on_best_epoch;
  int patience = 1;  ///< Stop after so many epochs in a row without a lower loss.
};

struct LocalProgress {
  int epochs = 0;    ///< The epochs that have ended or, under DP-SGD, the steps.
  EpochPlace place;  ///< How far the next epoch has come.
  double loss = 0;   ///< The last epoch's: its selection loss, or else its mean training loss.
  int best_epoch = 0;
  double best_loss = std::numeric_limits<double>::infinity();
  bool ended = false;
  double seconds = 0;  ///< The time spent up to the last pause.

  /// Saves or restores this, and the network's weights and optimiser.
  void fields(Archive& archive, Network& network, int client = 0);
};

/// Goes on from `progress`, and returns false if it paused. A loss that is not finite ends the
/// training. With early stopping, the network is left with the weights of its best epoch, if any.
bool train_locally(Network& network, const LocalTraining& training, LocalProgress& progress);
/// The same for a cohort's clients, which go through their epochs side by side, with the first
/// one's `pause` and no early stopping.
bool train_locally(Network& network, std::span<const LocalTraining> clients,
                   std::span<LocalProgress> progress);

void optimiser_fields(Archive& archive, Network& network, int client = 0);

}  // namespace fedbench
