// What a strategy's `aggregate` can do: the reduction over the ranks, the noise and the step.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "federation/aggregation/aggregator.hpp"

namespace fedbench {
namespace {

void insist(bool holds, const char* otherwise) {
  if (!holds) throw std::logic_error(otherwise);
}

}  // namespace

std::span<const ClientReport> Aggregator::reports() const {
  if (!setup_.privacy.empty()) return {};
  return turnouts_[first_].reports;
}

std::int64_t* Aggregator::take(std::size_t sum) {
  insist(!taken_.at(sum), "a strategy used the same sum twice in a round");
  taken_[sum] = true;
  if (width(sum) == 0 || (sum == 0 && !has_updates_)) return nullptr;
  return partials_.front().sums[sum].as<std::int64_t>() + first_ * width(sum);
}

void Aggregator::reduce(Average average, DeviceSpan target) {
  average.start = average.result = target.data;
  average.reduction = reducer_.reduction;
  average.refused = refused_ != Health::ok;
  reduced_bytes_ += target.size() * (reducer_.reduction == Reduction::exact ? 8 : 4);
  if (reducer_.averager.average(average)) return;
  const bool finite =
      refused_ != Health::diverged &&
      std::ranges::all_of(average.contributions, [&](const Contribution& held) {
        return ops().all_finite({const_cast<float*>(held.weights), setup_.layout.size});
      });
  worsen(step_health_,
         reducer_.collectives.all_agree(finite) ? Health::overflow : Health::diverged);
}

std::vector<Contribution> Aggregator::held_contributions(std::span<const double> weights) const {
  const std::vector<HeldModel>& held = held_[first_];
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  insist(weights.size() == held.size() && std::isfinite(total) && total > 0 &&
             std::ranges::min(weights) >= 0,
         "an average needs a weight for each report, none negative and not all zero");
  std::vector<Contribution> contributions;
  for (std::size_t i = 0; i < held.size(); ++i) {
    if (held[i].weights == nullptr || weights[i] == 0) continue;
    contributions.push_back({held[i].weights, weights[i] / total});
  }
  return contributions;
}

void Aggregator::average(const ServerStep& step, std::span<const DeviceSpan> moments) {
  insist(std::ssize(moments) == moments_of(step.rule) &&
             std::ranges::count(moments, layout().trainable_end, &DeviceSpan::count) ==
                 std::ssize(moments),
         "a server's step needs its rule's moments, each as long as the trainable weights");
  const std::vector<NoisyRange> noisy = noise();
  Average mean{.encoding = encoding(0, first_, models_),
               .contributions = waiting_,
               .folded = take(0),
               .step = step,
               .noise = noisy};
  std::ranges::transform(moments, mean.moments.begin(), &DeviceSpan::data);
  std::vector<Contribution> contributions;
  if (setup_.needs.every_model) {
    std::vector<double> examples(reports().size());
    std::ranges::transform(reports(), examples.begin(), &ClientReport::examples);
    mean.contributions = contributions = held_contributions(examples);
  }
  reduce(mean, global());
  if (!noisy.empty()) mend_after_noise();
}

void Aggregator::add_payloads(int payload, DeviceSpan target) {
  std::int64_t* sum = take(payload + 1);
  const Encoding format = encoding(payload + 1, first_, models_);
  insist(target.size() == format.count, "a payload was added to a span of another length");
  reduce({.encoding = format, .folded = sum}, target);
}

void Aggregator::average_with(std::span<const double> weights) {
  insist(setup_.needs.every_model, "a strategy must declare every_model to weigh the models");
  const std::vector<Contribution> contributions = held_contributions(weights);
  reduce({.encoding = encoding(0, first_, 1), .contributions = contributions}, global());
}

SpreadModels Aggregator::spread() {
  insist(setup_.needs.every_model, "a strategy must declare every_model to compare the models");
  const auto own = std::ranges::count(turnouts_[first_].ranks, reducer_.collectives.rank());
  reduced_bytes_ += own * setup_.layout.size * sizeof(float);
  return {held_[first_], setup_.layout.size, reducer_.stream, reducer_.collectives};
}

DeviceSpan Aggregator::models() {
  insist(setup_.needs.every_model, "a strategy must declare every_model to read the models");
  Collectives& ranks = reducer_.collectives;
  const std::int64_t size = setup_.layout.size;
  gathered_.shape(std::array{NamedArray{"models", size}}, reducer_.stream.device(),
                  std::ssize(held_[first_]));
  std::vector<Send> sends;
  std::vector<Receive> receives;
  for (std::int64_t row = 0; const auto& [owner, weights] : held_[first_]) {
    const DeviceSpan target = gathered_.spans().front().slice(row++);
    if (weights == nullptr) {
      receives.push_back({owner, std::as_writable_bytes(std::span(target.data, size))});
      continue;
    }
    ops().copy(target, {weights, size});
    for (int rank = 0; rank < ranks.ranks(); ++rank) {
      if (rank != owner) sends.push_back({rank, std::as_bytes(std::span(weights, size))});
    }
  }
  reducer_.stream.synchronise();
  ranks.exchange_on_device(sends, receives);
  reduced_bytes_ += sends.size() * size * sizeof(float);
  return gathered_.spans().front();
}

void Aggregator::trimmed_mean(int trim) {
  SpreadModels models = spread();
  insist(trim >= 0 && trim <= (std::ssize(reports()) - 1) / 2, "a trim must leave a value");
  if (!models.trimmed_mean(trim, global().data)) step_health_ = Health::diverged;
}

std::vector<double> Aggregator::squared_distances() { return spread().squared_distances(); }

/// Every rank draws the same noise, and so keeps the same models. Frozen stages get none.
std::vector<NoisyRange> Aggregator::noise() const {
  std::vector<NoisyRange> noisy;
  if (setup_.privacy.empty() || setup_.privacy.front().noise_deviation() == 0) return noisy;
  const std::vector<FlatRange> trained = layout().ranges(
      [this](const Parameter& tensor) { return tensor.stage >= layout().first_trained_stage; });
  for (int model = 0; model < models_; ++model) {
    const PrivateAveraging& privacy = setup_.privacy[first_ + model];
    const std::int64_t origin = model * layout().size;
    for (const auto& [first, count] : trained) {
      noisy.push_back(
          {origin + first, count, privacy.noise_deviation(), privacy.noise_key(round_), origin});
    }
  }
  return noisy;
}

/// A variance below the noise's deviation cannot be told from it, and a negative one has no root.
/// The padding between tensors goes back to zero.
void Aggregator::mend_after_noise() const {
  for (int model = first_; model < first_ + models_; ++model) {
    const auto floor = static_cast<float>(setup_.privacy[model].noise_deviation());
    for (const Parameter& tensor : layout().tensors) {
      if (tensor.stage < layout().first_trained_stage) continue;
      const auto [values, padded, rows] =
          setup_.global.slice(model).part(layout().range_of(tensor));
      if (tensor.part == Part::variance) {
        reducer_.stream.run(op::AddScaled{padded, 1, values, 0, nullptr, nullptr, values, floor});
      }
      ops().zero({values + tensor.count(), padded - tensor.count()});
    }
  }
}

}  // namespace fedbench
