// DP-SGD for the batched trainer's networks. The samples of a step are the kernel's clients: each
// takes one step of plain SGD at rate 1, so its update is minus its gradient, and the ops of
// DP-FedAvg then clip, sum and add the noise.
#pragma once

#include "federation/simulation/protocol.hpp"

namespace fedbench {

/// Does what the op does, with DP-SGD's steps. It needs `own_starts`, and trains one client at a
/// time.
void train_privately(const op::TrainMlps& op, const Protocol& protocol, Stream& stream);

}  // namespace fedbench
