// The two kinds of error that have their own exit code. Any other exception is a failure (3).
#pragma once

#include <cstdint>
#include <stdexcept>

namespace fedbench {

enum class ExitCode : std::uint8_t { done, check_failed, bad_input, failure, interrupted = 75 };

/// Bad usage or input, which the user can mend (exit code 2). The message names the input.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A GPU is there, but cannot be used. `--device auto` then stops rather than take the CPU.
class UnusableGpu : public InputError {
 public:
  using InputError::InputError;
};

/// A check or a comparison failed (exit code 1).
class CheckFailed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace fedbench
