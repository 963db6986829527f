#include "suites/experiment/published.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/setting_text.hpp"
#include "core/text.hpp"
#include "federation/metrics/statistics.hpp"
#include "runtime/differences.hpp"
#include "suites/experiment/tables.hpp"

namespace fedbench::experiment {
namespace {

struct Figure {
  std::string_view method;
  std::string_view metric;
  double value;
  double deviation = kUndefined;
  std::string_view partition;  ///< Empty where the preset has only one.
};

struct Publication {
  std::string_view preset;
  std::string_view data;  ///< Its name for --data.
  // What tells that data from other data.
  std::size_t samples;
  std::int64_t test_samples;
  std::string_view first_class;  ///< Empty for any.
  std::string_view source;
  std::string_view selection;
  std::vector<Figure> figures;
};

constexpr std::string_view kNiidBench =
    "Flower's rerun (baselines/niid_bench) of \"Federated Learning on Non-IID Data Silos: An "
    "Experimental Study\"";
constexpr std::string_view kBestTestRound =
    "Both figures are the best round's test accuracy. That chooses on the test set, so it is "
    "optimistic.";

const std::vector<Publication>& publications() {
  static const std::vector<Publication> kAll{
      {"niid-bench",
       "fashion-mnist",
       70'000,
       10'000,
       "T-shirt/top",
       kNiidBench,
       kBestTestRound,
       {{"fedavg", "accuracy", 0.8923, 0.0045, "iid"},
        {"fedavg", "accuracy", 0.8809, 0.0029, "dirichlet"},
        {"fedprox", "accuracy", 0.8815, kUndefined, "dirichlet"},
        {"fednova", "accuracy", 0.8822, kUndefined, "dirichlet"},
        {"scaffold", "accuracy", 0.8844, kUndefined, "dirichlet"}}},
      {"niid-bench-cifar10",
       "cifar10",
       60'000,
       10'000,
       "airplane",
       kNiidBench,
       kBestTestRound,
       {{"fedavg", "accuracy", 0.7132, 0.0033, "iid"}}},
      {"flamby-heart",
       "heart",
       740,
       254,
       "",
       "\"FLamby: Datasets and Benchmarks for Cross-Silo Federated Learning in Realistic "
       "Healthcare Settings\"",
       "Both figures are the last round's accuracy on the pooled test set.",
       {{"central", "accuracy", 0.795, 0.003},
        {"fedavg", "accuracy", 0.748, 0.027},
        {"fedyogi", "accuracy", 0.779, 0.015}}},
      {"medmnist",
       "pneumoniamnist",
       5856,
       624,
       "",
       "\"MedMNIST v2 - A large-scale lightweight benchmark for 2D and 3D biomedical image "
       "classification\"",
       "Both figures are on the test set, at the epoch of the best validation AUC.",
       {{"central", "auc", 0.944}, {"central", "accuracy", 0.854}}}};
  return kAll;
}

bool is_data_of(const Publication& publication, const DatasetIndex& dataset) {
  return dataset.samples.size() == publication.samples &&
         std::ranges::count(dataset.samples, Split::test, &Sample::split) ==
             publication.test_samples &&
         (publication.first_class.empty() || dataset.classes.front() == publication.first_class);
}

/// The settings that are not the preset's, of those that a figure depends on.
std::string departures(const Publication& publication, const RunContext& context,
                       const std::string& method) {
  const Settings preset = find_suite(context.record.suite).settings(publication.preset);
  std::vector<std::string> changes;
  for (const auto& [key, entry] : context.settings.entries()) {
    const std::string usual = to_toml(preset.entries().at(key));
    const std::string group = key.substr(0, key.find('.'));
    const bool is_of_another =
        group != method && std::ranges::count(Registry<Method>::all(), group, &Method::name) > 0;
    if (to_toml(entry) == usual || is_of_another || !changes_results(context.record.suite, key) ||
        is_one_of(key, {"methods", "repeats", "seed", "baseline", "specificity", "record.names",
                        "threads_per_job"}) ||
        (key.ends_with("partition") && !publication.figures.front().partition.empty())) {
      continue;
    }
    changes.push_back(fmt::format("{} is {}, not {}", key, to_toml(entry), usual));
  }
  return changes.empty()
             ? ""
             : fmt::format("This run is not the published protocol: {}.", fmt::join(changes, "; "));
}

/// The run's figure, selected as the publication's was; NaN if it has none.
double our_figure(const Record& record, const Publication& publication, std::size_t run,
                  std::string_view metric) {
  const Table rows = record.table(publication.selection == kBestTestRound ? kRounds : kFinal)
                         .where({{"run", run}, {"split", "test"}, {"client", -1}});
  double best = kUndefined;
  for (std::size_t row = 0; row < rows.rows(); ++row)
    best = std::fmax(best, rows.reals(metric)[row]);
  return best;
}

}  // namespace

void require_published_data(const RunContext& context) {
  const auto found = std::ranges::find(publications(), context.record.preset, &Publication::preset);
  if (found == publications().end() || !context.data.empty()) return;
  throw InputError(
      "the preset {0} needs its data: run `fedbench data fetch {1}`, and give --data {1}",
      found->preset, found->data);
}

void compare_with_published(const Design& design, const RunContext& context) {
  Record& record = context.record;
  for (const Publication& publication : publications()) {
    if (!publication.preset.starts_with(record.preset) ||
        !is_data_of(publication, design.plan.dataset))
      continue;
    for (const Figure& figure : publication.figures) {
      std::vector<std::pair<std::string, std::vector<double>>> by_condition;  // In their order.
      for (std::size_t run = 0; run < design.places.size(); ++run) {
        const Point& point = design.points[design.places[run].point];
        if (design.plan.runs[run].protocol.method != figure.method ||
            record.table(kRuns).integers("chosen")[run] == 0 ||
            (!figure.partition.empty() && point.settings.text("partition") != figure.partition)) {
          continue;
        }
        const double ours = our_figure(record, publication, run, figure.metric);
        if (std::isnan(ours)) continue;
        const std::string condition = text_of(point.condition);
        const auto known = std::ranges::find_if(
            by_condition, [&](const auto& entry) { return entry.first == condition; });
        (known == by_condition.end() ? by_condition.emplace_back(condition, std::vector<double>())
                                     : *known)
            .second.push_back(ours);
      }
      for (const auto& [condition, ours] : by_condition) {
        record.results[kPublished].append(
            {{"condition", condition},
             {"method", figure.method},
             {"metric", figure.metric},
             {"published", figure.value},
             {"published_deviation", figure.deviation},
             {"ours", mean_of(ours)},
             {"ours_deviation", deviation_of(ours)},
             {"repeats", ours.size()},
             {"source", publication.source},
             {"selection", publication.selection},
             {"departures", departures(publication, context, std::string(figure.method))}});
      }
    }
  }
}

}  // namespace fedbench::experiment
