// The one method, split and metric whose time to a target a run reports.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "federation/metrics/metrics.hpp"
#include "runtime/study.hpp"

namespace fedbench {

/// `value` is TOML. `splits` are those that the suite evaluates, the usual one first.
void declare_target(Schema& schema, const std::string& method, const std::string& value,
                    const std::vector<std::string>& splits = {"test"});

/// The settings run.target_*.
class Target {
 public:
  explicit Target(const Settings& settings);

  [[nodiscard]] bool is_for(std::string_view method, std::string_view split) const {
    return method == method_ && split == split_;
  }
  [[nodiscard]] const std::string& split() const { return split_; }
  /// The target's metric; NaN for a model that has diverged.
  [[nodiscard]] double score(const Metrics& metrics) const;
  /// Takes the target model's latest scores, one for each repeat. Each new best of their mean goes
  /// in the table "milestones", unless calling every sample the commonest class would reach the
  /// target.
  void reach(const RunContext& context, int round, std::span<const Metrics> repeats) const;

 private:
  std::string method_;
  std::string split_;
  std::string metric_;
  double value_;
};

}  // namespace fedbench
