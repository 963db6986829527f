#pragma once

#include "cli/commands.hpp"
#include "mpi/world.hpp"

namespace fedbench {

/// Turns --weak into a value for the setting scale.ranks, which the record then keeps: the ranks
/// that were started or planned for, or under --resume the record's own. Every rank calls it.
void resolve_weak_scaling(RunOptions& options, const World& world);

}  // namespace fedbench
