// Runs the score's workload on every rank, and checks it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernels/device.hpp"
#include "mpi/world.hpp"
#include "suites/score/figures.hpp"
#include "suites/score/links.hpp"

namespace fedbench::score {

struct FailedCheck {
  int rank = 0;
  std::string part;
  std::string message;
};

struct Measurement {
  int copies = 0;  ///< The copies of the work on each rank.
  std::string collectives;
  std::vector<PartTimes> parts;
  std::vector<Link> links;
  std::vector<FailedCheck> failures;  ///< The first failure of each part on each rank.
};

/// Every rank calls it with the same `threads`, and gets the same result. `on_pass` is told of each
/// pass before it starts: 0 is the warm-up. Throws InputError, on every rank, if memory is short.
Measurement measure(const World& world, Device& device, int threads,
                    const std::function<void(int pass)>& on_pass);

}  // namespace fedbench::score
