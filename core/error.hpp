// The two kinds of error that have their own exit code. Any other exception is a failure (3).
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <stdexcept>

namespace fedbench {

enum class ExitCode : std::uint8_t { done, check_failed, bad_input, failure, interrupted = 75 };

/// With arguments, the message is a format: InputError("{} is empty", name).
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  template <class First, class... Rest>
  Error(fmt::format_string<First, Rest...> format, First&& first, Rest&&... rest)
      : runtime_error(
            fmt::format(format, std::forward<First>(first), std::forward<Rest>(rest)...)) {}
};

/// Bad usage or input, which the user can mend (exit code 2). The message names the input.
struct InputError : Error {
  using Error::Error;
};

/// A GPU is there, but cannot be used. `--device auto` then stops rather than take the CPU.
struct UnusableGpu : InputError {
  using InputError::InputError;
};

/// A check or a comparison failed (exit code 1).
struct CheckFailed : Error {
  using Error::Error;
};

}  // namespace fedbench
