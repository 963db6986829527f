// The sizes of the score's workload. No preset, default or setting changes them.
#pragma once

#include <cstdint>
#include <string_view>

namespace fedbench::score {

/// What each copy of the work does in one pass. A GPU repeats the same work more often than a core,
/// so that its times are long enough to measure.
struct Workload {
  std::string_view version;  ///< Scores of different versions cannot be compared.
  int gpu_copies;            ///< On the CPU there is one for each thread.

  double cnn_width;
  int cnn_pixels;
  int cnn_batch;
  int cnn_steps;  ///< At least 2.

  std::int64_t model_values;  ///< In an aggregation, and in a collective; a multiple of 8.
  int aggregations;
  int collectives;  ///< For each rank, however many copies it has.

  int tiny_clients;
  int tiny_examples;  ///< For each client; a multiple of 8.
  int tiny_rounds;
};

Workload frozen_workload(bool on_gpu);

}  // namespace fedbench::score
