// The memory that a Slurm job asks for on each node.
#pragma once

#include <cstdint>

#include "cli/commands.hpp"
#include "runtime/estimate.hpp"

namespace fedbench {

/// The value of `sbatch --mem` in MiB, where 0 is all that a node has. The options' ranks and
/// threads have been settled. `needs` are a dry run's, or none. It asks `sinfo`, if there is one,
/// since sbatch refuses a job that no node can hold.
std::int64_t job_mebibytes(const SlurmOptions& job, const Needs& needs);

}  // namespace fedbench
