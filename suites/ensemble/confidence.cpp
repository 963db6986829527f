#include "suites/ensemble/confidence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <set>

#include "core/error.hpp"
#include "core/text_table.hpp"
#include "federation/metrics/bootstrap.hpp"
#include "suites/ensemble/tables.hpp"

namespace fedbench::ensemble {
namespace {

/// One model's rows of "predictions", in the order of the images.
struct Contender {
  std::string name;
  int classes = 0;
  std::vector<std::int32_t> labels;
  std::vector<float> probabilities;
};

Contender read_contender(const Table& predictions, std::string_view method,
                         std::string_view model) {
  const Table table = predictions.where({{"method", method}, {"model", model}});
  std::vector<const std::vector<double>*> columns;
  while (table.has(fmt::format("p{}", columns.size()))) {
    columns.push_back(&table.reals(fmt::format("p{}", columns.size())));
  }
  const std::vector<std::int64_t>& images = table.integers("image");
  const std::vector<std::int64_t>& labels = table.integers("label");
  std::vector<std::size_t> order(table.rows());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&images](std::size_t row) { return images[row]; });

  Contender contender{display_name(method, model), static_cast<int>(columns.size())};
  for (const std::size_t row : order) {
    contender.labels.push_back(static_cast<std::int32_t>(labels[row]));
    for (const auto* column : columns) {
      contender.probabilities.push_back(static_cast<float>((*column)[row]));
    }
  }
  return contender;
}

/// The best central model by that test metric, and then by loss. The paper picks it by accuracy.
std::optional<std::string> best_central_model(const Table& final_rows, std::string_view metric) {
  const Table table = final_rows.where({{"method", kCentral}, {"status", "ok"}});
  if (table.rows() == 0) return std::nullopt;
  const auto merit = [&table, metric](std::size_t row) {
    return std::pair(table.reals(metric)[row], -table.reals("loss")[row]);
  };
  std::size_t best = 0;
  for (std::size_t row = 1; row < table.rows(); ++row) {
    if (merit(row) > merit(best)) best = row;
  }
  return table.texts("model")[best];
}

std::string interval_cell(const Interval& interval) {
  return fmt::format("{} [{}, {}]", format_metric(interval.value), format_metric(interval.low),
                     format_metric(interval.high));
}

/// Compares the bootstrap's first model, the global ensemble, with its second.
std::string verdict(const Bootstrap& bootstrap, const Contender& baseline) {
  const Interval gain = bootstrap.gain(0, 1, &Metrics::accuracy);
  if (std::isnan(gain.value)) return "";
  const std::size_t images = baseline.labels.size();
  const auto right = [images](double accuracy) {
    return std::llround(accuracy * static_cast<double>(images));
  };
  return fmt::format(
      "Of {} images, the global ensemble gets {} right and the most accurate central model, {}, "
      "gets {}.\n"
      "The choice of test images {} explain that difference.\n",
      images, right(bootstrap.interval(0, &Metrics::accuracy).value), baseline.name,
      right(bootstrap.interval(1, &Metrics::accuracy).value),
      gain.low > 0 || gain.high < 0 ? "is unlikely to" : "could");
}

}  // namespace

std::string display_name(std::string_view method, std::string_view model) {
  if (method == kCentralTopTwo) return "central vote of the best two";
  if (method == kCentralAll) return "central vote of all";
  if (method == kFineTuned) return fmt::format("{} fine-tuned", model);
  if (method == kLocalEnsemble) return "vote of the kept";
  if (method == kGlobalEnsemble) return "global ensemble";
  return std::string(model);
}

std::string confidence_intervals(const Record& record, std::uint64_t seed) {
  const Table& final_rows = record.table(kFinal);
  const Table& predictions = record.result_so_far(kPredictions);
  if (predictions.where({{"method", kGlobalEnsemble}}).rows() == 0) return "";
  std::vector<Contender> contenders{read_contender(predictions, kGlobalEnsemble, kVote)};
  const std::optional<std::string> best = best_central_model(final_rows, "accuracy");
  const std::optional<std::string> best_by_auc = best_central_model(final_rows, "auc");
  if (best) contenders.push_back(read_contender(predictions, kCentral, *best));
  if (best_by_auc && best_by_auc != best)
    contenders.push_back(read_contender(predictions, kCentral, *best_by_auc));
  for (const std::string_view method : {kCentralTopTwo, kCentralAll}) {
    if (final_rows.where({{"method", method}}).rows() == 0) continue;
    contenders.push_back(read_contender(predictions, method, kVote));
  }
  std::vector<Predictions> models(contenders.size());
  std::ranges::transform(contenders, models.begin(), [](const Contender& contender) {
    return Predictions{contender.labels, contender.probabilities, contender.classes};
  });
  std::span<const std::int64_t> groups;
  if (record.measurements.contains(kTestGroups))
    groups = record.table(kTestGroups).integers("group");
  if (!groups.empty() && groups.size() != models.front().labels.size()) {
    throw InputError("the record is damaged: its test_groups are not those of its predictions");
  }
  const Bootstrap bootstrap(models, RandomKey{seed}.with("bootstrap"), groups);

  std::vector<TextRow> rows{{"", "accuracy", "AUC"}};
  for (std::size_t model = 0; model < models.size(); ++model) {
    rows.push_back({contenders[model].name,
                    interval_cell(bootstrap.interval(model, &Metrics::accuracy)),
                    interval_cell(bootstrap.interval(model, &Metrics::auc))});
  }
  std::string conclusion;
  if (best) {
    rows.push_back({"gain over each column's best central model",
                    interval_cell(bootstrap.gain(0, 1, &Metrics::accuracy)),
                    interval_cell(bootstrap.gain(0, best_by_auc == best ? 1 : 2, &Metrics::auc))});
    conclusion = verdict(bootstrap, contenders[1]);
  }
  return fmt::format(
      "\nFinal models, with 95% confidence intervals from {} bootstrap resamples of the test "
      "{}\n{}{}",
      Bootstrap::kResamples,
      groups.empty() ? "images"
                     : fmt::format("patients, of whom there are {}",
                                   std::set(groups.begin(), groups.end()).size()),
      align_columns(rows), conclusion);
}

}  // namespace fedbench::ensemble
