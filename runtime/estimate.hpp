// What a dry run adds up: work, placement, memory and disk. docs/commands.md defines each figure.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/device.hpp"
#include "runtime/schedule.hpp"

namespace fedbench {

/// The ranks of a run. In a dry run they need not be those that were started.
struct Layout {
  int ranks = 1;
  int threads = 1;  ///< The CPU threads that each rank may keep busy.
  DeviceInfo device;
  int ranks_on_device = 1;

  [[nodiscard]] bool on_gpu() const { return device.kind == DeviceKind::cuda; }
};

/// The GPU memory allowed for a rank's context and libraries, and for each worker's cuDNN and
/// cuBLAS workspace.
inline constexpr double kGpuRankMargin = 1.5 * (1 << 30);
inline constexpr double kGpuJobMargin = 1.5 * (1 << 30);

enum class Store : std::uint8_t {
  host,
  device,  ///< On the CPU, this is host memory too.
  disk,    ///< Where the record lies.
  scratch,
};

/// One use of memory or disk, in bytes.
struct Need {
  Store store = Store::host;
  std::string what;
  std::string remedy;  ///< Such as "lower train.batch".
  double worst = 0;    ///< The worst case, on the rank that needs most.
  /// What each rank is certain to hold; ranks past its end hold nothing. A run is refused on the
  /// sum over its needs, so all of them must be held at one moment.
  std::vector<double> least;
  bool rank_0_only = false;  ///< Also true of what all ranks write to the record's folder.

  [[nodiscard]] double worst_on(int rank) const { return rank_0_only && rank != 0 ? 0 : worst; }
  [[nodiscard]] double least_on(int rank) const {
    return rank < std::ssize(least) ? least[rank] : 0;
  }
};
using Needs = std::vector<Need>;

/// The tables in rank 0's memory: 32 bytes a cell covers them, their digest and their file's image.
inline Need table_need(double cells, std::string remedy) {
  return {Store::host, "the record's tables", std::move(remedy), 32 * cells, {}, true};
}

inline Need final_weights_need(double worst, double least, std::string remedy) {
  return {Store::disk, "final weights", std::move(remedy), worst, {least}, true};
}

/// The work of some jobs, if none stops early.
struct Work {
  double jobs = 0;
  double steps = 0;  ///< Optimiser steps.
  double flops = 0;

  void add(const Work& more, double times = 1) {
    jobs += times * more.jobs;
    steps += times * more.steps;
    flops += times * more.flops;
  }
};

struct Estimate {
  /// The stages and work from now on count so many times, for a round that repeats unchanged.
  double times = 1;
  Needs needs;
  std::vector<std::pair<std::string, Work>> work;  ///< Each label's work, in order of appearance.
  Schedule schedule{1, 1};
};

}  // namespace fedbench
