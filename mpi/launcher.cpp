#include "mpi/launcher.hpp"

#include <fmt/format.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "mpi/world.hpp"

namespace fedbench {
namespace {

constexpr const char* kStep = "SLURM_STEP_ID";

bool is_set(const char* name) { return std::getenv(name) != nullptr; }

#ifdef OPEN_MPI
constexpr bool kIsOpenMpi = true;
#else
constexpr bool kIsOpenMpi = false;
#endif

/// Open MPI 4 declares a variable for each of its components, and MPI's tool interface can be
/// asked for them before MPI_Init.
bool is_open_mpi_without_slurm_pmi() {
  if (!kIsOpenMpi) return false;
  int provided = 0;
  MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
  const auto has = [](const char* component) {
    int index = 0;
    const std::string variable = fmt::format("{}_major_version", component);
    return MPI_T_cvar_get_index(variable.c_str(), &index) == MPI_SUCCESS;
  };
  const bool without = has("ess_singleton") &&
                       std::ranges::none_of(std::array{"pmix_s1", "pmix_s2", "pmix_cray"}, has);
  MPI_T_finalize();
  return without;
}

struct Launcher {
  const char* name;
  const char* sign;  ///< A variable that only this launcher sets.
  const char* size;
  const char* rank;
  const char* cure;
};

constexpr const char* kUseOwnLauncher = "Use that library's own mpirun";
/// srun is last, since the others may run under it. Its sign is not SLURM_NTASKS: a job script has
/// that too, and there one rank with no launcher is fine.
constexpr std::array kLaunchers{
    Launcher{"mpirun", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK",
             kUseOwnLauncher},
    Launcher{"mpiexec", "MPI_LOCALNRANKS", "PMI_SIZE", "PMI_RANK", kUseOwnLauncher},
    Launcher{"srun", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID",
             kIsOpenMpi
                 ? "Use srun --mpi=pmix, or mpirun if `srun --mpi=list` has no pmix"
                 : "Use srun --mpi=pmi2 or another plugin of `srun --mpi=list`, or mpiexec"}};

}  // namespace

long number_in_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? 0 : std::strtol(value, nullptr, 10);
}

bool was_launched() {
  return std::ranges::any_of(std::array{"PMIX_RANK", "PMI_RANK", kStep}, is_set);
}

HiddenJobStep::HiddenJobStep() {
  const char* step = std::getenv(kStep);
  if (step == nullptr || is_set("PMIX_RANK") || !is_open_mpi_without_slurm_pmi()) return;
  step_ = step;
  unsetenv(kStep);
}

HiddenJobStep::~HiddenJobStep() {
  if (step_) setenv(kStep, step_->c_str(), 1);
}

std::optional<SeparateCopies> find_separate_copies() {
  const auto* launcher = std::ranges::find_if(kLaunchers, is_set, &Launcher::sign);
  if (launcher == kLaunchers.end() || number_in_variable(launcher->size) < 2) return std::nullopt;
  // `srun --pty bash` gives a terminal to one of its tasks, and what is typed there runs once.
  if (launcher == &kLaunchers.back() && is_set("SLURM_PTY_PORT")) return std::nullopt;
  return SeparateCopies{
      .is_first = number_in_variable(launcher->rank) == 0,
      .complaint = fmt::format(
          "{} started {} separate copies, each of which would do the whole run alone, since {} "
          "cannot talk to it. {}. For separate runs on purpose, unset {}.",
          launcher->name, number_in_variable(launcher->size), World::library_version(),
          launcher->cure, launcher->size)};
}

}  // namespace fedbench
