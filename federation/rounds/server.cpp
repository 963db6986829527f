#include "federation/rounds/server.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace fedbench {
namespace {

void insist(bool holds, const char* otherwise) {
  if (!holds) throw std::logic_error(otherwise);
}

std::string payload_name(std::size_t index) { return fmt::format("payload/{}", index); }

}  // namespace

Server::Server(const ServerSetup& setup, ServerTools& tools)
    : setup_(setup),
      tools_(tools),
      layout_(setup.graph),
      updates_{{setup.global.data, setup.graph.size, setup.graph.trainable_end,
                setup.privacy ? setup.privacy->fraction_bits() : kWeightFractionBits}},
      refused_(tools.stream.device().allocate(sizeof(std::int32_t))) {
  const auto sum_of = [&](std::int64_t count) {
    return tools.stream.device().allocate(count * sizeof(std::int64_t));
  };
  state_.start(setup.needs.server_state, tools.stream);
  if (!setup.needs.every_model) updates_.values = sum_of(setup.graph.size);
  for (const NamedArray& payload : setup.needs.payloads) {
    payloads_.push_back({{nullptr, payload.count, payload.count}, sum_of(payload.count)});
  }
}

std::size_t Server::bytes(const Graph& graph, const StrategyNeeds& needs, int senders) {
  return DeviceArrays::bytes(needs.server_state) + 2 * DeviceArrays::bytes(needs.payloads) +
         graph.size * sizeof(float) * (needs.every_model ? senders : 2);
}

void Server::open_round(int round, std::vector<Sender> senders) {
  round_ = round;
  senders_ = std::move(senders);
  round_images_ = 0;
  for (const Sender& sender : senders_) round_images_ += sender.images;
  reduced_bytes_ = 0;
  has_sums_ = false;

  const auto empty = [&](Sum& sum) {
    if (sum.values.bytes() > 0) tools_.stream.fill(sum.values.as(), 0, sum.values.bytes());
    sum.used = false;
  };
  empty(updates_);
  std::ranges::for_each(payloads_, empty);
  tools_.stream.fill(refused_.as(), 0, refused_.bytes());
  tools_.stream.synchronise();
  if (!setup_.needs.every_model) return;

  const int rank = tools_.collectives.rank();
  models_.shape(std::vector<NamedArray>(std::ranges::count(senders_, rank, &Sender::rank),
                                        {"model", setup_.graph.size}),
                tools_.stream.device());
  held_.clear();
  auto next = models_.spans().begin();
  for (const Sender& sender : senders_) {
    held_.push_back({sender.rank, sender.rank == rank ? next++->data : nullptr});
  }
}

/// Shrinking the update rounds it to float32, which may leave it a little too long. The share, a
/// double, makes up for that.
double Server::clipped_share(std::size_t sender, DeviceSpan weights, Stream& stream,
                             const L2Norm& norm) const {
  const double clip = setup_.privacy->clip();
  const double share = setup_.privacy->share(senders_[sender].images);
  const double length = norm.distance(weights, setup_.global);
  if (length <= clip || !std::isfinite(length)) return share;
  stream.run(op::AddScaled{weights.count, 1, setup_.global.data, static_cast<float>(clip / length),
                           weights.data, setup_.global.data, weights.data});
  return share * std::min(1.0, clip / norm.distance(weights, setup_.global));
}

bool Server::receive(std::size_t sender, DeviceSpan weights, std::span<const DeviceSpan> payloads,
                     Stream& stream, const L2Norm& norm) {
  const auto images = static_cast<double>(senders_[sender].images);
  const double share = setup_.privacy ? clipped_share(sender, weights, stream, norm)
                                      : images / static_cast<double>(round_images_);
  const auto fold = [&](const Sum& sum, Contribution contribution) {
    fold_updates(sum.encoding, {&contribution, 1}, sum.values.as<std::int64_t>(),
                 refused_.as<std::int32_t>(), stream);
  };
  stream.synchronise();  // So that others wait only for the sums.

  const std::lock_guard lock(summing_);
  has_sums_ = !setup_.needs.every_model || !payloads_.empty();
  if (setup_.needs.every_model) {
    VectorOps(stream).copy({held_[sender].weights, weights.count}, weights);
  } else {
    fold(updates_, {weights.data, share});
  }
  for (std::size_t i = 0; i < payloads_.size(); ++i) {
    fold(payloads_[i], {payloads[i].data, images / static_cast<double>(setup_.all_images)});
  }
  return to_host(stream, refused_.as<std::int32_t>(), 1).front() == 0;
}

bool Server::close_round(std::span<const ClientTraining> reports) {
  if (reports.empty() && !setup_.privacy) return true;
  reports_ = setup_.privacy ? std::span<const ClientTraining>() : reports;
  setup_.strategy.aggregate(*this);
  return tools_.norm.all_finite(setup_.global) && healthy_;
}

Snapshot Server::save_state(Stream& stream) const {
  Snapshot state;
  state.put("weights", VectorOps(stream).read(setup_.global));
  state_.save(setup_.needs.server_state, stream, state);
  return state;
}

void Server::restore_state(const Snapshot& state, Stream& stream) {
  VectorOps(stream).write(setup_.global, state.get<float>("weights", setup_.global.count));
  state_.restore(setup_.needs.server_state, stream, state);
}

Snapshot Server::save_sums(Stream& stream) const {
  Snapshot sums;
  const auto save = [&](const std::string& name, const Sum& sum) {
    if (sum.values.bytes() == 0) return;
    sums.put(name, to_host(stream, sum.values.as<std::int64_t>(), sum.encoding.count));
  };
  save("updates", updates_);
  for (std::size_t i = 0; i < payloads_.size(); ++i) save(payload_name(i), payloads_[i]);
  return sums;
}

void Server::add_sums(const Snapshot& sums, Stream& stream) {
  const std::lock_guard lock(summing_);
  const auto add = [&](const std::string& name, const Sum& sum) {
    if (sum.values.bytes() == 0) return;
    auto values = to_host(stream, sum.values.as<std::int64_t>(), sum.encoding.count);
    std::ranges::transform(values, sums.get<std::int64_t>(name, values.size()), values.begin(),
                           std::plus());
    stream.upload(sum.values.as(), values.data(), sum.values.bytes());
  };
  add("updates", updates_);
  for (std::size_t i = 0; i < payloads_.size(); ++i) add(payload_name(i), payloads_[i]);
  stream.synchronise();
  has_sums_ = true;
}

DeviceSpan Server::held_model(std::size_t sender) const {
  if (!setup_.needs.every_model || held_[sender].weights == nullptr) return {};
  return {held_[sender].weights, setup_.graph.size};
}

std::int64_t* Server::take(Sum& sum) {
  insist(!std::exchange(sum.used, true), "a strategy used the same sum twice in a round");
  return sum.values.as<std::int64_t>();
}

void Server::reduce(Average average, DeviceSpan target) {
  average.start = average.result = target.data;
  average.reduction = tools_.reduction;
  if (!tools_.averager.average(average)) healthy_ = false;
  reduced_bytes_ +=
      target.count * (tools_.reduction == Reduction::exact ? sizeof(std::int64_t) : sizeof(float));
}

std::vector<Contribution> Server::held_contributions(std::span<const double> weights) const {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  insist(weights.size() == held_.size() && std::isfinite(total) && total > 0 &&
             std::ranges::min(weights) >= 0,
         "an average needs a weight for each report, none negative and not all zero");
  std::vector<Contribution> contributions;
  for (std::size_t i = 0; i < held_.size(); ++i) {
    if (held_[i].weights == nullptr || weights[i] == 0) continue;
    contributions.push_back({held_[i].weights, weights[i] / total});
  }
  return contributions;
}

void Server::average(const ServerStep& step, std::span<const DeviceSpan> moments) {
  insist(std::ssize(moments) == moments_of(step.rule) &&
             std::ranges::count(moments, layout_.trainable().count, &DeviceSpan::count) ==
                 std::ssize(moments),
         "a server's step needs its rule's moments, each as long as the learnt weights");
  const std::vector<NoisyRange> noisy = noise();
  Average mean{
      .encoding = updates_.encoding, .folded = take(updates_), .step = step, .noise = noisy};
  std::ranges::transform(moments, mean.moments.begin(), &DeviceSpan::data);

  std::vector<Contribution> contributions;
  if (setup_.needs.every_model) {
    std::vector<double> images(senders_.size());
    std::ranges::transform(senders_, images.begin(), &Sender::images);
    mean.contributions = contributions = held_contributions(images);
  }
  reduce(mean, setup_.global);
  if (!noisy.empty()) mend_after_noise();
}

void Server::add_payloads(int payload, DeviceSpan target) {
  Sum& sum = payloads_.at(payload);
  insist(target.count == sum.encoding.count, "a payload was added to a span of another length");
  reduce({.encoding = sum.encoding, .folded = take(sum)}, target);
}

void Server::average_with(std::span<const double> weights) {
  insist(setup_.needs.every_model, "a strategy must declare every_model to weigh the models");
  const std::vector<Contribution> contributions = held_contributions(weights);
  reduce({.encoding = updates_.encoding, .contributions = contributions}, setup_.global);
}

SpreadModels Server::spread() {
  insist(setup_.needs.every_model, "a strategy must declare every_model to compare the models");
  reduced_bytes_ += models_.spans().size() * setup_.graph.size * sizeof(float);
  return {held_, setup_.graph.size, tools_.stream, tools_.collectives};
}

void Server::trimmed_mean(int trim) {
  SpreadModels models = spread();
  insist(trim >= 0 && trim <= (std::ssize(held_) - 1) / 2, "a trim must leave a value");
  if (!models.trimmed_mean(trim, setup_.global.data)) healthy_ = false;
}

std::vector<double> Server::squared_distances() { return spread().squared_distances(); }

std::vector<NoisyRange> Server::noise() const {
  std::vector<NoisyRange> noisy;
  if (!setup_.privacy || setup_.privacy->noise_deviation() == 0) return noisy;
  const auto trained = [&](const Parameter& tensor) {
    return tensor.stage >= setup_.first_trained_stage;
  };
  for (const auto& [first, count] : layout_.ranges(trained)) {
    noisy.push_back(
        {first, count, setup_.privacy->noise_deviation(), setup_.privacy->noise_key(round_)});
  }
  return noisy;
}

/// A variance below the noise's deviation cannot be told from it, and a negative one has no root.
/// The gaps between tensors go back to zero.
void Server::mend_after_noise() const {
  const auto floor = static_cast<float>(setup_.privacy->noise_deviation());
  for (const Parameter& tensor : setup_.graph.parameters) {
    if (tensor.stage < setup_.first_trained_stage) continue;
    float* values = setup_.global.data + tensor.offset;
    const std::int64_t padded = round_up(tensor.count(), kParameterAlignment);
    if (tensor.part == Part::variance) {
      tools_.stream.run(op::AddScaled{padded, 1, values, 0, nullptr, nullptr, values, floor});
    }
    if (padded > tensor.count()) {
      tools_.stream.fill(values + tensor.count(), 0, (padded - tensor.count()) * sizeof(float));
    }
  }
}

}  // namespace fedbench
