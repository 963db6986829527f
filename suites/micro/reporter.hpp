// Google Benchmark's reports, with what `bench` changes in them.
#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "suites/micro/bench_baseline.hpp"

namespace fedbench::micro {

/// `format` is that of --benchmark_out_format.
std::unique_ptr<benchmark::BenchmarkReporter> file_reporter(const std::string& format);

/// Reports through `inner`, but a console gets the collectives as nccl-tests' tables.
class Reporter final : public benchmark::BenchmarkReporter {
 public:
  /// Called after the last benchmark, with the times of those that passed their check; of repeated
  /// ones, the median. A JSON report gains the keys of its result.
  using Ending = std::function<Json(const Times&)>;

  Reporter(BenchmarkReporter& inner, std::span<const Entry> entries, Ending ending);

  bool ReportContext(const Context& context) override;
  void ReportRuns(const std::vector<Run>& runs) override;
  void Finalize() override;

 private:
  void print_collective(const Run& run, const CollectiveRow& row);

  BenchmarkReporter& inner_;
  std::map<std::string, const Entry*> entries_;
  Ending ending_;
  std::string open_table_;  ///< The title of the table that the last row is in, or "".
  Times times_;
};

}  // namespace fedbench::micro
