#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "cli/commands.hpp"
#include "cli/job_memory.hpp"
#include "cli/job_script.hpp"
#include "core/error.hpp"
#include "runtime/runner.hpp"

namespace fedbench {
namespace {

namespace fs = std::filesystem;

/// A bundle's programs are started through the scripts in its bin/, and a container's through its
/// image: see packaging/apptainer.def.
fs::path this_program() {
  if (const char* image = std::getenv("FEDBENCH_IMAGE")) return image;
  const fs::path program = fs::read_symlink("/proc/self/exe");
  const fs::path script = program.parent_path().parent_path() / "bin" / program.filename();
  return program.parent_path().filename() == "libexec" && fs::exists(script) ? script : program;
}

/// A job that has GPUs must not go on without them.
std::string device_of(const SlurmOptions& options) {
  std::string device = options.gpus > 0 ? "cuda" : "cpu";
  if (options.run.device == "auto" || options.run.device == device) return device;
  throw InputError("--device {} does not go with --gpus {}: use cuda with GPUs, or cpu without",
                   options.run.device, options.gpus);
}

/// While it lives, what is printed goes to stderr, since stdout is for the script alone.
class OutputToErrors {
 public:
  OutputToErrors() { dup2(STDERR_FILENO, STDOUT_FILENO); }
  OutputToErrors(const OutputToErrors&) = delete;
  OutputToErrors& operator=(const OutputToErrors&) = delete;
  ~OutputToErrors() {
    std::fflush(stdout);
    dup2(output_, STDOUT_FILENO);
    close(output_);
  }

 private:
  int output_ = dup(STDOUT_FILENO);
};

/// Finds now what the job would find only after its wait in the queue.
Needs dry_run_job(const SlurmOptions& job) {
  RunOptions run = job.run;
  run.dry_run = true;
  run.planned_ranks = job.nodes * job.ranks_per_node;
  run.resume = !run.force;
  run.scratch.clear();  // It may exist only on the job's nodes.
  const OutputToErrors redirection;
  try {
    World world;
    Runner runner(world);
    runner.execute(run);
    if (run.threads == 0) {
      fmt::print(
          "The job takes whole nodes, with a thread for each core. That plan is for the "
          "cores and the memory of this machine.\n");
    }
    return runner.planned_needs();
  } catch (const InputError& error) {
    throw InputError("{}\nIf that holds only here, and not on the job's nodes, give --no-dry-run.",
                     error.what());
  }
}

}  // namespace

void slurm_command(const SlurmOptions& options) {
  if (options.run.preset.empty() && options.run.config.empty()) {
    throw InputError(
        "name the job's size with --preset, such as small, paper or full: `fedbench list` "
        "describes "
        "them");
  }
  SlurmOptions job = options;
  job.run.preset = preset_of(job.run);
  job.run.device = device_of(options);
  if (job.ranks_per_node == 0) job.ranks_per_node = std::max(1, job.gpus);
  if (job.run.threads == 0 && job.gpus > 0) job.run.threads = kCpusForAGpu;
  if (job.nodes * job.ranks_per_node > kMaxPlannedRanks) {
    throw InputError("{} nodes of {} ranks are past the limit of {} ranks", job.nodes,
                     job.ranks_per_node, kMaxPlannedRanks);
  }
  if (job.run.weak) {
    job.run.assignments.push_back(fmt::format("scale.ranks={}", job.nodes * job.ranks_per_node));
  }
  layered_settings(job.run);  // It refuses unknown keys and wrong types, even with --no-dry-run.
  const auto script = [&job](std::int64_t mebibytes) {
    return job_script(job, this_program(), fs::current_path(), mebibytes);
  };
  script(0);  // It refuses a bad time or name, before a dry run that may take minutes.
  fmt::print("{}", script(job_mebibytes(job, job.no_dry_run ? Needs() : dry_run_job(job))));
}

}  // namespace fedbench
