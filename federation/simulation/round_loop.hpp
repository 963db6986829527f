// The one round loop. Suites differ only in their trainer, and in whether the batches are shared by
// all ranks (simulation.hpp) or each lives on one worker (trainers/packs.hpp).
#pragma once

#include <cmath>
#include <list>

#include "federation/simulation/batch.hpp"

namespace fedbench {

/// A batch is of federations, not of examples: those that follow one protocol, in step.
using Batches = std::list<Batch>;

/// Each call is for all the batches that are under way.
class Trainer {
 public:
  virtual ~Trainer() = default;

  /// Roughly the bytes that a rank will hold for a batch once it has started.
  [[nodiscard]] virtual double bytes(const Batch& /*batch*/) const { return 0; }
  /// Starts a batch, and begins its first round or that of a checkpoint.
  virtual void start(Batch& batch) = 0;
  /// Tells the aggregators who will report, and from which ranks.
  virtual void open_round(Batches& batches) = 0;
  /// Trains those clients, adds their updates, and has every rank agree on the batches' health.
  virtual void fit(Batches& batches) = 0;
  /// Evaluates the new models, and reports the round.
  virtual void evaluate(Batches& batches) = 0;
};

class RoundLoop {
 public:
  /// Batches start in order, as many as fit `budget` bytes, and the rest wait for others to end.
  /// One is always under way.
  RoundLoop(Batches batches, Trainer& trainer, double budget = HUGE_VAL);

  [[nodiscard]] bool done() const { return active_.empty(); }
  /// One round of every batch that is under way.
  void step();

  [[nodiscard]] Batches& active() { return active_; }
  [[nodiscard]] const Batches& waiting() const { return waiting_; }

 private:
  void open_round();

  Trainer& trainer_;
  double budget_;
  Batches waiting_;
  Batches active_;
};

}  // namespace fedbench
