#include "federation/simulation/round_loop.hpp"

namespace fedbench {

RoundLoop::RoundLoop(Batches batches, Trainer& trainer, double budget)
    : trainer_(trainer), budget_(budget), waiting_(std::move(batches)) {
  open_round();
}

void RoundLoop::step() {
  trainer_.fit(active_);  // Each client's update goes to its batch's aggregator.
  for (Batch& batch : active_) batch.close_round();  // The strategy's `aggregate`.
  trainer_.evaluate(active_);

  active_.remove_if([](const Batch& batch) { return batch.last; });
  for (Batch& batch : active_) batch.begin_round(batch.round + 1);
  open_round();
}

void RoundLoop::open_round() {
  double bytes = 0;
  for (const Batch& batch : active_) bytes += trainer_.bytes(batch);
  while (!waiting_.empty()) {
    bytes += trainer_.bytes(waiting_.front());
    if (bytes > budget_ && !active_.empty()) break;
    active_.splice(active_.end(), waiting_, waiting_.begin());
    trainer_.start(active_.back());
  }
  trainer_.open_round(active_);
}

}  // namespace fedbench
