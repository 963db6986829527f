// Reads the launcher's environment variables, and detects a launcher that MPI cannot talk to.
#pragma once

#include <optional>
#include <string>

namespace fedbench {

/// The whole number in an environment variable, or 0 if it is not set.
long number_in_variable(const char* name);

/// Whether the environment shows that a launcher started this process.
bool was_launched();

/// Under an srun that it cannot talk to, Open MPI 4 aborts in MPI_Init, even with one task. While
/// this object lives, Slurm's step variable is unset, so Open MPI starts as a lone rank.
class HiddenJobStep {
 public:
  HiddenJobStep();
  HiddenJobStep(const HiddenJobStep&) = delete;
  HiddenJobStep& operator=(const HiddenJobStep&) = delete;
  ~HiddenJobStep();

 private:
  std::optional<std::string> step_;
};

struct SeparateCopies {
  bool is_first;  ///< True in the launcher's first copy, which alone reports the problem.
  std::string complaint;
};
/// For a world of one rank: a result if the launcher meant it to be one of several ranks.
std::optional<SeparateCopies> find_separate_copies();

}  // namespace fedbench
