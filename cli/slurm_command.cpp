#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/job_script.hpp"
#include "kernels/error.hpp"
#include "suites/suite.hpp"

namespace fedbench {
namespace {

namespace fs = std::filesystem;

/// A bundle's programs are started through the scripts in its bin/.
fs::path this_program() {
  const fs::path program = fs::read_symlink("/proc/self/exe");
  const fs::path script = program.parent_path().parent_path() / "bin" / program.filename();
  return program.parent_path().filename() == "libexec" && fs::exists(script) ? script : program;
}

/// A job that has GPUs must not go on without them.
std::string device_of(const SlurmOptions& options) {
  std::string device = options.gpus > 0 ? "cuda" : "cpu";
  if (options.run.device == "auto" || options.run.device == device) return device;
  throw InputError(
      fmt::format("--device {} does not go with --gpus {}: use cuda with GPUs, or cpu without",
                  options.run.device, options.gpus));
}

void check_settings(const RunOptions& run) {
  Settings settings = Settings::preset(find_suite(run.suite).name, run.preset);
  if (!run.config.empty()) settings.apply_file(run.config);
  for (const std::string& assignment : run.assignments) settings.apply_assignment(assignment);
  if (run.seed) settings.apply_assignment("seed=" + *run.seed);
}

}  // namespace

void slurm_command(const SlurmOptions& options) {
  SlurmOptions job = options;
  job.run.device = device_of(options);
  check_settings(job.run);
  fmt::print("{}", job_script(job, this_program(), fs::current_path()));
}

}  // namespace fedbench
