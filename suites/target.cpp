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

void declare_target(Schema& schema, const std::string& method, const std::string& value,
                    const std::vector<std::string>& splits) {
  const Setting::Condition is_run{
      "run.target_method to be a method that the study runs",
      [method](const Settings& settings, bool) {
        const std::string named = settings.text("run.target_method");
        return named.empty() ||
               (settings.has("methods") ? settings.lists("methods", named) : named == method);
      }};
  const Setting::Condition is_used{
      is_run.text + ", or the virtual clock", [is_run](const Settings& settings, bool has_data) {
        return is_run.met(settings, has_data) ||
               (settings.has("system.clock") && settings.flag("system.clock"));
      }};
  // clang-format off
  schema.add({
    Setting("run.target_method", "'" + method + "'", "Whose time to the target is printed.")
        .was("''").needs(is_run).operational(),
    Setting("run.target_split", "'" + splits.front() + "'", "Where the target is measured.")
        .one_of(splits).was("'test'").needs(is_used).operational(),
    Setting("run.target_metric", "'balanced_accuracy'", "What the target is a value of.")
        .one_of({"balanced_accuracy", "accuracy", "auc", "youden"}).was("'accuracy'")
        .needs(is_used).operational(),
    Setting("run.target_accuracy", value, "The target, which must be above the trivial score.")
        .range(0, 1).was("0.8").needs(is_used).operational()});
  // clang-format on
}

Target::Target(const Settings& settings)
    : method_(settings.text("run.target_method")),
      split_(settings.text("run.target_split")),
      metric_(settings.text("run.target_metric")),
      value_(settings.real("run.target_accuracy")) {}

double Target::score(const Metrics& metrics) const {
  return metrics.diverged ? kUndefined : score_of(metrics, metric_);
}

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
