#pragma once

#include <string>

#include "core/error.hpp"

namespace fedbench {

/// The message of the InputError that `call` throws.
template <class Call>
std::string refusal_of(Call call) {
  try {
    call();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

}  // namespace fedbench
