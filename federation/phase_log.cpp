#include "federation/phase_log.hpp"

#include "mpi/message.hpp"

namespace fedbench {

void PhaseLog::enter(std::string phase) {
  if (!phase_.empty()) totals_[phase_].seconds += std::exchange(since_, {}).elapsed().count();
  phase_ = std::move(phase);
}

void PhaseLog::flush(int round, const World& world, Table& timing) {
  enter(phase_);
  MessageWriter mine;
  for (const auto& [phase, total] : std::exchange(totals_, {})) mine.write(phase, total);
  int rank = 0;
  for (const std::string& message : world.all_gather(mine.bytes())) {
    for (MessageReader reader(message); !reader.done();) {
      std::string phase;
      Total total;
      reader.read(phase, total);
      timing.append({{"round", round},
                     {"rank", rank},
                     {"phase", phase},
                     {"seconds", total.seconds},
                     {"bytes", total.bytes}});
    }
    ++rank;
  }
}

}  // namespace fedbench
