// The parts of the score's workload.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>

#include "kernels/device.hpp"
#include "mpi/collectives.hpp"
#include "suites/score/workload.hpp"

namespace fedbench::score {

/// One copy of a part's work, on a stream that outlives it.
class Copy {
 public:
  virtual ~Copy() = default;
  /// Restores the start, and overwrites the last pass's results, so that stale ones fail the check.
  virtual void reset() = 0;
  /// Does the work that is timed.
  virtual void run() = 0;
  /// Throws CheckFailed if the results of `run` are wrong. Checks that need doing only
  /// once on a rank are done when `first` is set.
  virtual void check(bool first) = 0;
};

struct Part {
  std::string_view name;
  std::string_view unit;   ///< The unit of `work`, in the plural.
  double work;             ///< The work of one copy in one pass.
  double work_in_a_round;  ///< 0 leaves the part out of the score.
  /// Whether all ranks run the part together, each with one copy, so its time is no single rank's.
  bool joint = false;
  std::size_t bytes;  ///< Roughly the device memory that one copy needs.
  std::function<std::unique_ptr<Copy>(Stream&)> make_copy;
};

Part cnn_part(const Workload& workload);
Part aggregation_part(const Workload& workload);
Part collective_part(const Workload& workload, Collectives& collectives);
Part tiny_clients_part(const Workload& workload);
Part tensor_part(const Workload& workload);

}  // namespace fedbench::score
