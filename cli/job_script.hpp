// The text of a Slurm job script.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "cli/commands.hpp"

namespace fedbench {

/// A script that runs `program` in `folder`, and requeues itself until the run is complete. The
/// options' device, ranks and threads have been settled, and `mebibytes` is a node's memory, or 0
/// for all of it. Throws InputError for a time or a name that Slurm cannot take.
std::string job_script(const SlurmOptions& options, const std::filesystem::path& program,
                       const std::filesystem::path& folder, std::int64_t mebibytes);

}  // namespace fedbench
