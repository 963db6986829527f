// The collectives' benchmarks, with nccl-tests' sizes and bandwidths.
#pragma once

#include <array>
#include <string>

#include "mpi/collectives.hpp"
#include "suites/micro/workload.hpp"

namespace fedbench::micro {

enum class Pattern : std::uint8_t { exact_sum, float_sum, broadcast, all_gather, ring };
/// The name of each Pattern.
inline constexpr std::array kPatternNames{"all_reduce_exact", "all_reduce_float", "broadcast",
                                          "all_gather", "send_receive"};

struct Traffic {
  Pattern pattern;
  std::size_t bytes;  ///< The size of a rank's buffer; for an all-gather, of all parts together.
};

/// What nccl-tests prints of a collective, before its time.
struct CollectiveRow {
  std::string table;  ///< The title of the rows that differ only in size.
  std::size_t bytes;
  std::size_t count;  ///< The elements; for an all-gather, of one rank's part.
  const char* type;
  const char* reduction = "none";
  int root = -1;
};
CollectiveRow row_of(const Traffic& traffic, std::size_t ranks, const std::string& place);

/// A workload timed by the wall clock, for a blocking call such as a collective.
Workload on_wall_clock(const std::function<void()>& call, Cost cost);

/// Why the ranks of a node or of a GPU have no room for `needed` bytes each, or "" if they have.
/// Every rank gets the same answer.
std::string lack_of_memory(std::size_t needed, const World& world, const DeviceInfo& device,
                           int ranks_on_device);

/// All ranks must make and run the workload together.
Workload collective(const Traffic& traffic, Collectives& collectives, Stream& stream);

}  // namespace fedbench::micro
