// Aggregation that needs every client's model at once, when the models lie on many ranks. Each
// model is cut into slices, and a rank fetches and works on one slice of every model at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "kernels/device.hpp"
#include "mpi/collectives.hpp"

namespace fedbench {

struct HeldModel {
  int rank;
  float* weights;  ///< In that rank's device memory; null on the others.
};

/// Every rank makes the same calls, and gets the same bits on any number of ranks.
class SpreadModels {
 public:
  /// Takes 1 to op::kMaxDistances models of `count` values, a multiple of 8. Whatever wrote them
  /// must have finished. The arguments must outlive this object.
  SpreadModels(std::span<const HeldModel> models, std::int64_t count, Stream& stream,
               Collectives& collectives)
      : models_(models), count_(count), stream_(stream), collectives_(collectives) {}

  /// op::TrimmedMean into `result`, on every rank. Returns false if a value is not finite.
  [[nodiscard]] bool trimmed_mean(int trim, float* result);
  /// [models, models]. A distance that is not finite is +infinity.
  std::vector<double> squared_distances();

 private:
  /// One rank's work at a time. Task t has slice t % slices, and is rank t % ranks's.
  struct Slice {
    int index;
    int group;  ///< t / slices: which of the tasks that share the slice this is.
    std::int64_t first;
    std::int64_t count;
  };
  /// `rows` has each model's part of the slice, and `table` is that list in device memory.
  using Visit = std::function<void(const Slice& slice, std::span<const float* const> rows,
                                   const float* const* table)>;

  [[nodiscard]] Slice slice(int task) const;
  void visit_own_slices(const Visit& visit);

  std::span<const HeldModel> models_;
  std::int64_t count_;
  Stream& stream_;
  Collectives& collectives_;
  int slices_ = 1;
  int groups_ = 1;
};

}  // namespace fedbench
