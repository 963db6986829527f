// What the launcher says in the environment, and what goes wrong when MPI cannot hear it.
#pragma once

#include <optional>
#include <string>

namespace fedbench {

/// The whole number in an environment variable, or 0 if it is not set.
long number_in_variable(const char* name);

/// Whether a launcher started this process, for all that MPI can see.
bool was_launched();

/// Under an srun that it cannot talk to, Open MPI 4 aborts in MPI_Init, even with one task. While
/// this lives, it sees no such job step, and so starts as a lone rank.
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
  bool is_first;  ///< Of the copies, which have no other way to choose one that speaks.
  std::string complaint;
};
/// For a world of one rank: whether the launcher meant it to be one of several.
std::optional<SeparateCopies> find_separate_copies();

}  // namespace fedbench
