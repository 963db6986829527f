// `run --profile`: a trace of all ranks in Chrome's format, and the ops' totals.
#pragma once

#include <filesystem>
#include <string>

#include "kernels/meter.hpp"
#include "mpi/world.hpp"
#include "record/table.hpp"

namespace fedbench {

/// Every rank makes the same calls.
class Profiler {
 public:
  /// Begins the device's profile, at one moment on all ranks. Throws InputError if the file cannot
  /// be written, or holds anything but an earlier trace.
  Profiler(const World& world, MeteredDevice& device, std::filesystem::path file,
           const std::filesystem::path& record);

  /// Each op's totals over all ranks, the costliest first: op, calls, seconds, flops and bytes.
  [[nodiscard]] Table ops() const;
  /// Writes the trace. On rank 0 it returns a sentence about the file.
  [[nodiscard]] std::string write_trace() const;

 private:
  const World& world_;
  MeteredDevice& device_;
  std::filesystem::path file_;
};

std::string costliest_ops_text(const Table& ops);

}  // namespace fedbench
