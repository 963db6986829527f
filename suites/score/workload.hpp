// The sizes of the score's workload. No preset, default or setting changes them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace fedbench::score {

/// What each copy of the work does in one pass. A GPU repeats the same work more often than a core,
/// so that its times are long enough to measure.
struct Workload {
  std::string_view version;
  /// An earlier version with the same round, whose score and parts can be compared with this one's.
  std::string_view extends;
  int gpu_copies;  ///< The copies on a GPU. The CPU has one for each thread.

  double cnn_width;
  int cnn_pixels;
  int cnn_batch;
  int cnn_steps;  ///< The CNN's training steps; at least 2.

  std::int64_t model_values;  ///< A model's size in aggregations and collectives; a multiple of 8.
  int aggregations;
  int collectives;  ///< The collectives of a rank, however many copies it has.

  int tiny_clients;
  int tiny_examples;  ///< Each tiny client's examples; a multiple of 8.
  int tiny_rounds;

  int product_side;  ///< Of the tensor part's square matrices; a multiple of 16.
  int products;

  std::size_t link_bytes;  ///< What two ranks send each other in the pairwise test.
};

Workload frozen_workload(bool on_gpu);

}  // namespace fedbench::score
