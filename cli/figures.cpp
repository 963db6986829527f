#include "cli/figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/number_text.hpp"
#include "core/settings.hpp"
#include "core/text_table.hpp"
#include "federation/metrics/metrics.hpp"

namespace fedbench {
namespace {

template <class T>
double total_of(const std::vector<T>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

/// How much longer training and evaluation took than if every rank had had the same share of each.
double load_imbalance(const Record& record) {
  // The rows of a round that two numbers of ranks shared would show an imbalance that never was.
  if (distinct(record.table("sessions").integers("ranks")).size() > 1) return kUndefined;
  const Table& timing = record.table("timing");
  std::map<std::pair<std::int64_t, std::string_view>, std::vector<double>> by_stage;
  for (std::size_t row = 0; row < timing.rows(); ++row) {
    const std::string& phase = timing.texts("phase")[row];
    if (phase == "train" || phase == "evaluate")
      by_stage[{timing.integers("round")[row], phase}].push_back(timing.reals("seconds")[row]);
  }
  double slowest = 0;
  double mean = 0;
  for (const auto& [stage, seconds] : by_stage) {
    slowest += std::ranges::max(seconds);
    mean += total_of(seconds) / static_cast<double>(seconds.size());
  }
  return mean > 0 ? std::max(0.0, slowest / mean - 1) : kUndefined;
}

void find_milestone(const Record& record, Figures& figures) {
  if (!record.measurements.contains("milestones")) return;
  const Table& table = record.table("milestones");
  if (!table.has("metric")) return;  // Release 0.1.0 took the first hit of any method or split.
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const double accuracy = table.reals("accuracy")[row];
    std::string metric = table.texts("metric")[row];
    std::ranges::replace(metric, '_', ' ');
    const std::string& split = table.texts("split")[row];
    figures.milestone = fmt::format("{} {:.4f} on {}, by {} in round {}", metric, accuracy,
                                    split == "outsider" ? "the external test set" : split,
                                    table.texts("method")[row], table.integers("round")[row]);
    if (accuracy < figures.target_accuracy) continue;
    figures.seconds_to_target = table.reals("seconds")[row];
    return;
  }
}

std::string target_text(const Figures& figures) {
  if (std::isnan(figures.seconds_to_target)) return "not reached; the best is " + figures.milestone;
  return fmt::format("{:.1f} s: {}", figures.seconds_to_target, figures.milestone);
}

}  // namespace

std::optional<Figures> figures_of(const Record& record) {
  if (!record.measurements.contains("work") || record.table("work").rows() == 0) return {};
  const Table& work = record.table("work");
  const auto peak = [&](const char* column) {
    return static_cast<double>(std::ranges::max(work.integers(column)));
  };
  const Settings settings(record.config);
  Figures figures{
      .samples_per_second = total_of(work.integers("samples")) / record.wall_seconds,
      .client_updates_per_second = total_of(work.integers("client_updates")) / record.wall_seconds,
      .flops_per_second = total_of(work.reals("flops")) / record.wall_seconds,
      .load_imbalance = load_imbalance(record),
      .peak_memory_bytes = peak("peak_memory_bytes"),
      .peak_device_bytes = peak("peak_device_bytes"),
      .target_accuracy =
          settings.has("run.target_accuracy") ? settings.real("run.target_accuracy") : kUndefined,
      .seconds_to_target = kUndefined};
  find_milestone(record, figures);
  return figures;
}

std::string figures_text(const Record& record) {
  const std::optional<Figures> figures = figures_of(record);
  if (!figures) return "";
  std::string memory = with_prefix(figures->peak_memory_bytes) + "B on one rank";
  if (record.device != "cpu") {
    memory +=
        fmt::format(", and {}B of buffers on its GPU", with_prefix(figures->peak_device_bytes));
  }
  const double imbalance = figures->load_imbalance;
  std::vector<TextRow> rows{
      {"samples/s", with_prefix(figures->samples_per_second)},
      {"client updates/s", with_prefix(figures->client_updates_per_second)},
      {"achieved FLOP/s", with_prefix(figures->flops_per_second)},
      {"load imbalance", std::isnan(imbalance) ? "-" : fmt::format("{:.1f}%", 100 * imbalance)},
      {"peak memory", memory}};
  if (!figures->milestone.empty()) {
    rows.push_back(
        {fmt::format("time to accuracy {:g}", figures->target_accuracy), target_text(*figures)});
  }
  return fmt::format("As a benchmark, over the {} {:.1f} s:\n",
                     is_finished(record.status) ? "whole run of" : "first", record.wall_seconds) +
         align_columns(rows, 2);
}

}  // namespace fedbench
