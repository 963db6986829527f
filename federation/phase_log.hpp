// Where a rank's time goes, for the record's table "timing".
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <utility>

#include "mpi/world.hpp"
#include "record/table.hpp"

namespace fedbench {

/// Phases follow one another with no gap, so a rank's seconds add up to its wall time.
class PhaseLog {
 public:
  /// With no first phase, the time until one is entered counts towards that.
  PhaseLog() = default;
  explicit PhaseLog(std::string first_phase) : phase_(std::move(first_phase)) {}

  void enter(std::string phase);
  [[nodiscard]] const std::string& current() const { return phase_; }
  /// Adds to the bytes of the current phase.
  void count(std::size_t bytes) { count(phase_, bytes); }
  void count(const std::string& phase, std::size_t bytes) { totals_[phase].bytes += bytes; }
  /// Appends every rank's totals since the last call to `timing`. Every rank calls it.
  void flush(int round, const World& world, Table& timing);

 private:
  struct Total {
    double seconds = 0;
    std::size_t bytes = 0;
  };

  std::string phase_;
  Stopwatch since_;
  std::map<std::string, Total> totals_;
};

}  // namespace fedbench
