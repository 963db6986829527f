// From an exception to a message and an exit code.
#pragma once

#include <exception>
#include <string>
#include <string_view>

#include "core/error.hpp"

namespace fedbench {

struct Failure {
  ExitCode code;
  std::string message;
};

Failure failure_of(const std::exception& error);
void print_error(std::string_view message);

}  // namespace fedbench
