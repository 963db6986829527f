// The text of a Slurm job script.
#pragma once

#include <filesystem>
#include <string>

#include "cli/commands.hpp"

namespace fedbench {

/// A script that runs `program` in `folder`, and requeues itself until the run is complete. The
/// options' device and ranks have been settled. Throws InputError for a time or a name that Slurm
/// cannot take.
std::string job_script(const SlurmOptions& options, const std::filesystem::path& program,
                       const std::filesystem::path& folder);

}  // namespace fedbench
