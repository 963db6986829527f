#include "cli/failure.hpp"

#include <fmt/format.h>

#include <cstdio>

#include "core/error.hpp"
#include "core/terminal_text.hpp"
#include "runtime/checkpointer.hpp"

namespace fedbench {

Failure failure_of(const std::exception& error) {
  if (dynamic_cast<const CheckFailed*>(&error) != nullptr)
    return {ExitCode::check_failed, error.what()};
  if (dynamic_cast<const InputError*>(&error) != nullptr)
    return {ExitCode::bad_input, error.what()};
  if (dynamic_cast<const Interrupted*>(&error) != nullptr)
    return {ExitCode::interrupted, error.what()};
  const bool memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  return {ExitCode::failure, memory ? "out of memory" : error.what()};
}

void print_error(std::string_view message) {
  std::fflush(stdout);
  std::fputs(fmt::format("fedbench: {}\n", printable(message)).c_str(), stderr);
}

}  // namespace fedbench
