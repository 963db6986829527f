#pragma once

#include "mpi/world.hpp"

namespace fedbench {

/// The one world of a test program. Its tests pass on any number of ranks.
inline World& test_world() {
  static World world;
  return world;
}

}  // namespace fedbench
