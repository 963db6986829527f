// The paper's Algorithms 1 and 2: which models each hospital keeps, and when the rounds stop.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "federation/ensemble/ensemble.hpp"

namespace fedbench::ensemble {

inline constexpr std::size_t kKeptModels = 2;

/// A model that a hospital may keep, with its scores on that hospital's selection split.
struct Candidate {
  std::string name;
  Ensemble ensemble;  ///< Empty if it diverged, and then it is never kept.
  double accuracy = 0;
  double loss = 0;
  int round = 1;  ///< The round in which it was trained.
};

/// The paper's "best two models", the better first.
using Kept = std::vector<Candidate>;

/// The most accurate candidates. Ties go to the lower loss, and then to the earlier one.
Kept best_of(std::vector<Candidate> candidates);
/// The vote of these models, each with an equal say: for a hospital's, its local ensemble.
Ensemble vote_of(std::span<const Candidate> models);

/// How far the rounds have come. With the hospitals' own state, it is all that they go on from.
struct RoundState {
  int round = 1;
  bool trained = false;    ///< `kept` is this round's, which is yet to be closed.
  std::vector<Kept> kept;  ///< Each hospital's kept models.
  Ensemble global;         ///< The global ensemble of the round before.

  void fields(Archive& archive);
};

/// What the paper's algorithms ask of the hospitals: training, and recording each round.
class Hospitals {
 public:
  virtual ~Hospitals() = default;

  /// For each hospital, every architecture trained on its data.
  virtual std::vector<std::vector<Candidate>> train_architectures() = 0;
  /// For each hospital, `global` trained further on its data.
  virtual std::vector<Candidate> fine_tune(const Ensemble& global, int round) = 0;
  /// Ends a round, given the vote of all local ensembles, and returns the global ensemble.
  virtual Ensemble close_round(int round, std::span<const Kept> kept, Ensemble vote) = 0;
};

enum class Ending : std::uint8_t { no_change, max_rounds, diverged };

struct Conclusion {
  Ensemble global;
  int rounds = 0;
  Ending ending = Ending::max_rounds;
};

/// One round from `state`, which is up to date whenever the hospitals are called. Gives the
/// conclusion if that round was the last.
std::optional<Conclusion> run_round(Hospitals& hospitals, int max_rounds, RoundState& state);

}  // namespace fedbench::ensemble
