// Holds the times of `bench` against those in its JSON from an earlier run.
#pragma once

#include <map>
#include <span>
#include <string>

#include "suites/micro/benchmark_list.hpp"
#include "suites/micro/provenance_json.hpp"

namespace fedbench::micro {

/// Seconds, by a benchmark's name with kNameEnding.
using Times = std::map<std::string, double>;

class BenchBaseline {
 public:
  /// Throws InputError if the file is not bench's, if its `context` (the keys that names leave out)
  /// is another, or if it has a time for none of the entries.
  BenchBaseline(const BenchRequest& request, const std::map<std::string, std::string>& context,
                std::span<const Entry> entries);

  /// The keys are in docs/bench.md.
  [[nodiscard]] Json judge(const Times& measured) const;

 private:
  double tolerance_;
  Times times_;
};

/// The result of `judge`, in lines for a terminal.
std::string verdict_text(const Json& verdict);

}  // namespace fedbench::micro
