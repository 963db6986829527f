#include "federation/metrics/bootstrap.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>

#include "federation/metrics/statistics.hpp"

namespace fedbench {
namespace {

template <class Statistic>
Interval percentile_interval(const std::vector<std::vector<Metrics>>& draws, Statistic statistic) {
  std::vector<double> values;
  for (const std::vector<Metrics>& draw : std::span(draws).subspan(1)) {
    if (const double value = statistic(draw); !std::isnan(value)) values.push_back(value);
  }
  if (values.empty()) return {statistic(draws.front())};
  return {statistic(draws.front()), quantile_of(values, 0.025), quantile_of(values, 0.975)};
}

}  // namespace

Bootstrap::Bootstrap(std::span<const Predictions> models, RandomKey key,
                     std::span<const std::int64_t> groups)
    : metrics_(1 + kResamples) {
  if (models.empty()) return;
  std::vector<Scorer> scorers;
  for (const Predictions& model : models) {
    if (!std::ranges::equal(model.labels, models.front().labels)) {
      throw std::invalid_argument("a paired bootstrap needs every model on the same samples");
    }
    scorers.emplace_back(model);
  }
  const std::size_t count = models.front().labels.size();
  std::map<std::int64_t, std::size_t> unit_of_group;
  std::vector<std::size_t> unit_of(count);
  for (std::size_t sample = 0; sample < count; ++sample) {
    const auto group = groups.empty() ? static_cast<std::int64_t>(sample) : groups[sample];
    unit_of[sample] = unit_of_group.try_emplace(group, unit_of_group.size()).first->second;
  }
  const std::size_t units = unit_of_group.size();
  std::vector<std::int32_t> copies(count, 1);
  for (int draw = 0; draw <= kResamples; ++draw) {
    if (draw > 0) {
      std::vector<std::int32_t> drawn(units);
      const RandomKey draw_key = key.with(draw);
      for (std::size_t pick = 0; pick < units; ++pick) ++drawn[draw_key.below(units, pick)];
      std::ranges::transform(unit_of, copies.begin(),
                             [&](std::size_t unit) { return drawn[unit]; });
    }
    for (const Scorer& scorer : scorers) metrics_[draw].push_back(scorer.measure(copies));
  }
}

Interval Bootstrap::interval(std::size_t model, Metric metric) const {
  return percentile_interval(
      metrics_, [&](const std::vector<Metrics>& draw) { return draw.at(model).*metric; });
}

Interval Bootstrap::gain(std::size_t model, std::size_t baseline, Metric metric) const {
  return percentile_interval(metrics_, [&](const std::vector<Metrics>& draw) {
    return draw.at(model).*metric - draw.at(baseline).*metric;
  });
}

}  // namespace fedbench
