// From the clients' updates to exact sums, and the order of a round's end.
#include "federation/aggregation/aggregator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/sha256.hpp"
#include "mpi/deadline.hpp"

namespace fedbench {

Aggregator::Aggregator(Setup setup, Reducer& reducer)
    : setup_(std::move(setup)),
      reducer_(reducer),
      partials_(setup_.partial_sums),
      held_(setup_.global.rows),
      turnouts_(setup_.global.rows) {
  Device& device = reducer.stream.device();
  const std::int64_t models = setup_.global.rows;
  state_.start(setup_.needs.server_state, reducer.stream, models);
  for (PartialSum& partial : partials_) {
    partial.refused = device.allocate(models * sizeof(std::int32_t));
    for (std::size_t sum = 0; sum <= setup_.needs.payloads.size(); ++sum) {
      const std::size_t bytes = models * width(sum) * sizeof(std::int64_t);
      partial.sums.push_back(bytes > 0 ? device.allocate(bytes) : Buffer());
    }
  }
  if (setup_.layout.batched && !setup_.needs.payloads.empty()) {
    zeros_ = device.allocate(models *
                             static_cast<std::size_t>(DeviceArrays::bytes(setup_.needs.payloads)));
    reducer.stream.fill(zeros_.as(), 0, zeros_.bytes());
  }
}

double Aggregator::bytes(const WeightLayout& layout, const StrategyNeeds& needs, double senders,
                         int partial_sums) {
  const double model = static_cast<double>(layout.size) * sizeof(float);
  const double summed = DeviceArrays::bytes(needs.payloads) + (needs.every_model ? 0 : model);
  return DeviceArrays::bytes(needs.server_state) + 2 * summed * partial_sums +
         (needs.every_model ? senders * model : 0);
}

std::int64_t Aggregator::width(std::size_t sum) const {
  if (sum > 0) return setup_.needs.payloads[sum - 1].count;
  return setup_.needs.every_model ? 0 : setup_.layout.size;
}

/// Only a lone model has running statistics, so those of a slice lie at its end.
Encoding Aggregator::encoding(std::size_t sum, int first, int models) const {
  if (sum > 0) return {nullptr, models * width(sum), models * width(sum)};
  const DeviceSpan base = setup_.global.slice(first, models);
  return {base.data, base.size(), base.size() - base.count + setup_.layout.trainable_end,
          setup_.fraction_bits};
}

void Aggregator::clear_sums() {
  release_waiting();
  has_updates_ = !defers();
  refused_ = Health::ok;
  for (const PartialSum& partial : partials_) {
    reducer_.stream.fill(partial.refused.as(), 0, partial.refused.bytes());
    for (const Buffer& sum : std::span(partial.sums).subspan(has_updates_ ? 0 : 1)) {
      if (sum.bytes() > 0) reducer_.stream.fill(sum.as(), 0, sum.bytes());
    }
  }
}

void Aggregator::open_round(int round) {
  round_ = round;
  Stream& stream = reducer_.stream;
  if (std::exchange(cleared_, false) && !setup_.needs.every_model) return;
  clear_sums();
  if (setup_.needs.every_model) {
    const int rank = reducer_.collectives.rank();
    std::int64_t rows = 0;
    for (const Turnout& turnout : turnouts_) rows += std::ranges::count(turnout.ranks, rank);
    held_rows_.start(std::array{NamedArray{"held", setup_.layout.size}}, stream, rows);
    std::int64_t row = 0;
    for (std::size_t model = 0; model < turnouts_.size(); ++model) {
      held_[model].clear();
      for (const int owner : turnouts_[model].ranks) {
        held_[model].push_back({owner, owner == rank ? held_models().slice(row++).data : nullptr});
      }
    }
  }
  stream.synchronise();
}

double Aggregator::share(std::size_t sum, const Sender& sender) const {
  if (sum > 0) return sender.weight / setup_.all_weights[sender.model];
  if (setup_.privacy.empty()) return sender.weight / turnouts_[sender.model].weight;
  return setup_.privacy[sender.model].share(static_cast<std::int64_t>(sender.weight));
}

/// The small networks share a kernel, which also clips them.
void Aggregator::fold(PartialSum& partial, std::size_t sum, DeviceSpan rows,
                      const MlpClient* listed, Stream& stream) {
  auto* values = partial.sums[sum].as<std::int64_t>();
  auto* refused = partial.refused.as<std::int32_t>();
  const Encoding format = encoding(sum, 0, 1);
  // The op works out `share` for each sender.
  const bool capped = sum == 0 && !setup_.privacy.empty();
  std::vector<double> divisors(turnouts_.size());
  for (std::size_t model = 0; model < divisors.size(); ++model) {
    divisors[model] = sum > 0  ? setup_.all_weights[model]
                      : capped ? setup_.privacy[model].expected_clients()
                               : turnouts_[model].weight;
  }
  stream.run(op::SumMlpUpdates{.size = static_cast<int>(rows.count),
                               .client_count = static_cast<int>(rows.rows),
                               .clients = listed,
                               .divisors = refill(partial.divisors, divisors, stream),
                               .weight_cap = capped ? setup_.privacy.front().weight_cap() : 0,
                               .trained = rows.data,
                               .models = sum == 0 ? format.base : zeros_.as<float>(),
                               .clip = setup_.privacy.empty() ? 0 : setup_.privacy.front().clip(),
                               .fraction_bits = format.fraction_bits,
                               .sums = values,
                               .diverged = refused});
}

void Aggregator::hold(std::span<const Sender> senders, DeviceSpan weights, Stream& stream) {
  for (std::int64_t row = 0; const Sender& sender : senders) {
    const std::vector<ClientReport>& all = turnouts_[sender.model].reports;
    const auto report = std::ranges::lower_bound(all, sender.client, {}, &ClientReport::client);
    VectorOps(stream).copy(held_model(sender.model, report - all.begin()), weights.slice(row++));
  }
}

void Aggregator::add(std::span<const Sender> senders, DeviceSpan weights,
                     std::span<const DeviceSpan> payloads, Stream& stream, int worker,
                     std::span<Health> health, const MlpClient* listed) {
  if (setup_.needs.every_model) hold(senders, weights, stream);
  PartialSum& partial = partials_[worker % partials_.size()];
  const std::lock_guard lock(partial.mutex);
  stream.fill(partial.refused.as(), 0, partial.refused.bytes());
  for (std::size_t sum = setup_.needs.every_model ? 1 : 0; sum <= payloads.size(); ++sum) {
    fold(partial, sum, sum == 0 ? weights : payloads[sum - 1], listed, stream);
    has_sums_ = true;
  }

  const auto refused = to_host(stream, partial.refused.as<std::int32_t>(), turnouts_.size());
  for (std::int64_t row = 0; row < std::ssize(senders); ++row) {
    const int model = senders[row].model;
    if (refused[model] == 0) continue;
    const auto is_finite = [&](DeviceSpan rows) {
      return VectorOps(stream).all_finite(rows.slice(row));
    };
    const bool finite = is_finite(weights) && std::ranges::all_of(payloads, is_finite);
    worsen(health[model], finite ? Health::overflow : Health::diverged);
  }
}

std::vector<std::int64_t> Aggregator::merge(std::size_t sum, Stream& stream) {
  std::vector<std::int64_t> total(turnouts_.size() * width(sum));
  if (total.empty()) return total;
  for (const PartialSum& partial : partials_) {
    const Buffer& values = partial.sums[sum];
    std::ranges::transform(total, to_host(stream, values.as<std::int64_t>(), total.size()),
                           total.begin(), std::plus<std::uint64_t>());  // Masked sums wrap.
    if (&partial != &partials_.front()) stream.fill(values.as(), 0, values.bytes());
  }
  stream.upload(partials_.front().sums[sum].as(), total.data(), std::span(total).size_bytes());
  stream.synchronise();
  return total;
}

void Aggregator::sum_fields(Archive& archive, Stream& stream) {
  PartialSum& partial = partials_.front();
  const std::lock_guard lock(partial.mutex);
  fold_waiting(stream);
  Health refused = archive.restoring() ? Health::ok : refused_;
  if (archive.has("refused")) archive.int32("refused", refused);
  worsen(refused_, refused);
  for (std::size_t sum = 0; sum < partial.sums.size(); ++sum) {
    std::vector<std::int64_t> own = merge(sum, stream);
    std::vector<std::int64_t> saved = own;
    archive.values(sum == 0 ? "updates" : fmt::format("payload/{}", sum - 1), std::span(saved));
    if (!archive.restoring() || own.empty()) continue;
    std::ranges::transform(own, saved, own.begin(), std::plus());
    stream.upload(partial.sums[sum].as(), own.data(), partial.sums[sum].bytes());
    stream.synchronise();
    has_sums_ = true;
  }
}

double Aggregator::mask(int model, const MaskRing& ring) {
  Stream& stream = reducer_.stream;
  Collectives& ranks = reducer_.collectives;
  fold_waiting(stream);
  const Stopwatch stopwatch;
  ring.play(ranks.rank(), ranks.ranks(), [&](const Secret& secret, bool subtract) {
    for (std::size_t sum = 0; const Buffer& values : partials_.front().sums) {
      const std::string hash =
          Sha256().add(std::string(secret.begin(), secret.end()) + static_cast<char>(sum)).finish();
      op::AddMask op{width(sum), {}, subtract, values.as<std::int64_t>() + model * width(sum)};
      for (std::size_t word = 0; word < op.key.size(); ++word)
        op.key.at(word) = std::stoul(hash.substr(8 * word, 8), nullptr, 16);
      if (width(sum++) > 0) stream.run(op);
    }
  });
  stream.synchronise();
  double seconds = 0;
  for (const std::string& each :
       ranks.all_gather(fmt::format("{:.0f}", 1e9 * stopwatch.elapsed().count())))
    seconds += 1e-9 * std::stod(each);
  return seconds;
}

void Aggregator::close_round(const std::function<void(ServerContext&)>& aggregate,
                             std::span<Health> health) {
  const std::size_t sums = partials_.front().sums.size();
  for (std::size_t sum = 0; sum < sums && partials_.size() > 1; ++sum) merge(sum, reducer_.stream);
  has_sums_ = false;
  reduced_bytes_ = 0;
  const auto moves = [&](std::size_t model) {
    return model < health.size() && health[model] == Health::ok &&
           (turnouts_[model].weight > 0 || !setup_.privacy.empty());
  };
  const bool joins = setup_.needs.elementwise && !setup_.needs.every_model;
  for (first_ = 0; first_ < std::ssize(health); first_ += models_) {
    models_ = 1;
    if (!moves(first_)) continue;
    while (joins && moves(first_ + models_)) ++models_;
    state_slice_ = state_.slice(first_, models_);
    taken_.assign(sums, false);
    step_health_ = Health::ok;
    aggregate(*this);
    // A small network's own predictions show at once that it is not finite.
    if (!setup_.layout.batched) {
      const bool was_sound = step_health_ == Health::ok;
      clear_sums();  // Now, so that the wait that follows serves the next round's start too.
      cleared_ = true;
      if (!ops().all_finite(global()) && was_sound) step_health_ = Health::diverged;
    }
    std::ranges::fill(health.subspan(first_, models_), step_health_);
  }
  if (!cleared_) reducer_.stream.synchronise();
}

}  // namespace fedbench
