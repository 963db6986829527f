// The steps in which P ranks reduce or gather P blocks, one for each rank. There are ceil(log2 P)
// of them, and a rank sends P - 1 blocks in all, whether or not P is a power of two. The pattern is
// that of Träff, "Optimal, Non-pipelined Reduce-scatter and Allreduce Algorithms".
#pragma once

#include <vector>

namespace fedbench {

/// A rank numbers the blocks from its own. Its blocks [skip, end) are the blocks [0, end - skip) of
/// the rank that is `skip` ahead of it.
struct CirculantStep {
  int skip;
  int end;
};

/// In the order of a reduction. A gather takes them backwards.
inline std::vector<CirculantStep> circulant_steps(int ranks) {
  std::vector<CirculantStep> steps;
  for (int end = ranks; end > 1; end = steps.back().skip) steps.push_back({(end + 1) / 2, end});
  return steps;
}

}  // namespace fedbench
