// Which rank reports an error, however many have failed.
#pragma once

#include "mpi/world.hpp"

namespace fedbench {

/// Lets failing ranks talk on a communicator of their own, since the others may be in the middle of
/// any message. Every rank makes one at the start.
class FailureChannel {
 public:
  explicit FailureChannel(const World& world) : world_(world) {}

  /// Whether every rank fails within a few seconds, as all do on a bad setting. They can then end
  /// in good order.
  [[nodiscard]] bool all_ranks_fail() const;
  /// Unless all ranks fail, one must report and abort. This returns on that rank; the other failing
  /// ranks wait here to be ended by it.
  void wait_for_turn() const;

 private:
  const World& world_;
  Communicator channel_;
};

}  // namespace fedbench
