#include "suites/target.hpp"

#include <cmath>

namespace fedbench {
namespace {

double score_of(const Metrics& metrics, std::string_view metric) {
  if (metric == "accuracy") return metrics.accuracy;
  if (metric == "auc") return metrics.auc;
  if (metric == "youden") return metrics.youden;
  return metrics.tp < 0 ? metrics.recall : (metrics.youden + 1) / 2;
}

double trivial_score(const Metrics& metrics, std::string_view metric) {
  if (metric == "accuracy") return metrics.commonest_share;
  if (metric == "balanced_accuracy" && metrics.tp < 0)
    return 1.0 / static_cast<double>(metrics.per_class.size());
  return metric == "youden" ? 0 : 0.5;
}

}  // namespace

Target::Target(const Settings& settings)
    : method_(settings.text("run.target_method")),
      split_(settings.choice("run.target_split", {"val", "test", "outsider"})),
      metric_(
          settings.choice("run.target_metric", {"balanced_accuracy", "accuracy", "auc", "youden"})),
      value_(settings.real("run.target_accuracy", 0, 1)) {}

void Target::reach(const RunContext& context, int round, std::span<const Metrics> repeats) const {
  double score = 0;
  for (const Metrics& metrics : repeats) {
    if (metrics.diverged || value_ <= trivial_score(metrics, metric_)) return;
    score += score_of(metrics, metric_) / static_cast<double>(repeats.size());
  }
  if (std::isnan(score)) return;
  Table& table = context.record.measurements["milestones"];
  // Release 0.1.0's rows are of any method, and a resume may have changed the target.
  if (!table.has("metric") ||
      table.where({{"method", method_}, {"split", split_}, {"metric", metric_}}).rows() == 0) {
    table = {};
  }
  if (table.rows() > 0 && score <= table.reals("accuracy").back()) return;
  table.append({{"seconds", context.seconds_so_far()},
                {"accuracy", score},
                {"method", method_},
                {"split", split_},
                {"round", round},
                {"metric", metric_}});
}

}  // namespace fedbench
