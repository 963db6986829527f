// The collectives' benchmarks, with nccl-tests' sizes and bandwidths.
#pragma once

#include <array>
#include <string>

#include "mpi/collectives.hpp"
#include "suites/micro/workload.hpp"

namespace fedbench::micro {

enum class Pattern : std::uint8_t { exact_sum, float_sum, broadcast, all_gather, ring };
/// In the order of Pattern.
inline constexpr std::array kPatternNames{"all_reduce_exact", "all_reduce_float", "broadcast",
                                          "all_gather", "send_receive"};

struct Traffic {
  Pattern pattern;
  std::size_t bytes;  ///< Of a rank's buffer; for an all-gather, of all the parts together.
};

/// For a call that has ended when it returns, as a collective has.
Workload on_wall_clock(const std::function<void()>& call, Cost cost);

/// Why the ranks of a node or of a GPU have no room for `needed` bytes each, or nothing. The same
/// on every rank.
std::string lack_of_memory(std::size_t needed, const World& world, const DeviceInfo& device,
                           int ranks_on_device);

/// Every rank makes it, and runs it, at the same time.
Workload collective(const Traffic& traffic, Collectives& collectives, Stream& stream);

}  // namespace fedbench::micro
