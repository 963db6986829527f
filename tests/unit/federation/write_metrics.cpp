// Writes a record of seeded predictions, their metrics and their intervals, for test_metrics.py.
#include <fmt/format.h>

#include <array>
#include <cmath>
#include <numeric>

#include "federation/metrics/bootstrap.hpp"
#include "record/record.hpp"

namespace fedbench {
namespace {

struct Trial {
  int classes;
  std::vector<std::int32_t> labels;
  std::vector<float> probabilities;

  [[nodiscard]] Predictions view() const { return {labels, probabilities, classes}; }
};

/// Few `levels` give many ties, and probabilities of exactly 0, 1/2 and 1.
Trial make_trial(RandomKey key, int count, int classes, int levels, double skill) {
  Trial trial{classes};
  for (int sample = 0; sample < count; ++sample) {
    const auto label = static_cast<int>(key.with("label").below(classes, sample));
    std::vector<double> odds(classes);
    for (int index = 0; index < classes; ++index) {
      odds[index] = static_cast<double>(key.with(index).below(levels, sample));
    }
    odds[label] += std::floor(skill * levels);
    odds[key.with("extra").below(classes, sample)] += 1;
    const double sum = std::accumulate(odds.begin(), odds.end(), 0.0);
    trial.labels.push_back(label);
    for (const double odd : odds) trial.probabilities.push_back(static_cast<float>(odd / sum));
  }
  return trial;
}

void add_trial(Record& record, int number, const Trial& trial) {
  record.results["rounds"].append(Row{{"trial", number}, {"classes", trial.classes}} +
                                  metric_columns(measure(trial.view())));
  for (std::size_t sample = 0; sample < trial.labels.size(); ++sample) {
    Row row{{"trial", number}, {"label", trial.labels[sample]}};
    for (int label = 0; label < trial.classes; ++label) {
      row.emplace_back(fmt::format("p{}", label),
                       trial.probabilities[sample * trial.classes + label]);
    }
    record.results["predictions"].append(row);
  }
}

void add_intervals(Record& record, const Trial& model, const Trial& baseline) {
  const Bootstrap bootstrap(std::array{model.view(), baseline.view()}, RandomKey{0});
  const auto add = [&record](std::string_view name, const Interval& interval) {
    record.results["intervals"].append({{"name", name},
                                        {"value", interval.value},
                                        {"low", interval.low},
                                        {"high", interval.high}});
  };
  add("accuracy", bootstrap.interval(0, &Metrics::accuracy));
  add("auc", bootstrap.interval(0, &Metrics::auc));
  add("accuracy gain", bootstrap.gain(0, 1, &Metrics::accuracy));
  add("auc gain", bootstrap.gain(0, 1, &Metrics::auc));
}

Record metrics_record() {
  Record record{.status = RunStatus::complete};
  const Trial model = make_trial(RandomKey{0}, 624, 2, 100, 0.5);
  const Trial baseline = make_trial(RandomKey{0}, 624, 2, 100, 0.4);
  add_trial(record, 0, model);
  add_trial(record, 1, baseline);
  add_intervals(record, model, baseline);
  int number = 2;
  for (const int classes : {2, 3, 5}) {
    for (const int count : {1, 2, 3, 7, 200}) {
      for (const int levels : {2, 4, 1000}) {
        add_trial(record, number,
                  make_trial(RandomKey{}.with(number), count, classes, levels, 0.2));
        ++number;
      }
    }
  }
  return record;
}

}  // namespace
}  // namespace fedbench

int main(int /*count*/, char** arguments) {
  fedbench::write_record(fedbench::metrics_record(), arguments[1]);
}
