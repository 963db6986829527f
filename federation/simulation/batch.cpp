#include "federation/simulation/batch.hpp"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "mpi/deadline.hpp"

namespace fedbench {

Batch::Batch(int place, const Protocol& rules, std::vector<Federation> members,
             const WeightLayout& tensors)
    : index(place),
      protocol(rules),
      method(find_method(rules.method)),
      layout(tensors),
      federations(std::move(members)),
      strategy(method.make(method.completed(rules.hyperparameters))),
      needs(rules.needs(tensors, strategy.get())),
      rounds(rules.aggregations()),
      epochs(rules.work().epochs),
      health(federations.size()) {
  const Participation participation = method.is_baseline() ? Participation{} : rules.participation;
  samplers.reserve(federations.size());
  for (const Federation& one : federations) {
    samplers.emplace_back(*one.clients, participation, one.sampling_key, privacy_of(one));
    if (rules.is_timed())
      timelines.emplace_back(timeline_rules(), *one.clients, samplers.back(), one.sampling_key);
  }
}

/// A masked value has 64 bits.
Timeline::Rules Batch::timeline_rules() const {
  constexpr std::int64_t kFloat = sizeof(float);
  const std::int64_t values = layout.all_values();
  std::int64_t upload = kFloat * (values + needs.extra_to_server);
  if (protocol.secure_aggregation) upload *= 2;
  if (protocol.compression.kind != Compression::Kind::none) {
    upload = protocol.compression.bytes(layout) +
             kFloat * (values - layout.trainable_values() + needs.extra_to_server);
  }
  const double flops = layout.forward_flops * (needs.trains_own_model ? 2 : 1);
  return {.system = protocol.system,
          .participation = protocol.participation,
          .asynchrony = needs.asynchrony,
          .trains_ahead = !layout.batched,
          .is_masked = protocol.secure_aggregation,
          .bytes_to_server = upload,
          .bytes_to_client = kFloat * (values + needs.extra_to_client),
          .forward_flops = [flops, work = protocol.work()](std::int64_t examples) {
            return flops * static_cast<double>(work.samples_of(examples));
          }};
}

std::optional<PrivateAveraging> Batch::privacy_of(const Federation& federation) const {
  if (!protocol.privacy.enabled() || method.is_baseline()) return std::nullopt;
  return PrivateAveraging(protocol.privacy, federation.clients->clients(), federation.privacy_key);
}

void Batch::start(std::span<const float> weights, std::vector<double> examples, Reducer& reducer,
                  std::int64_t fewest_clients, int partial_sums) {
  stream_ = &reducer.stream;
  global_ = to_device(reducer.stream, weights);
  if (!method.is_baseline()) {
    Aggregator::Setup setup{layout, needs, global(), std::move(examples)};
    setup.partial_sums = partial_sums;
    if (protocol.privacy.enabled()) {
      for (const Federation& one : federations) setup.privacy.push_back(*privacy_of(one));
      setup.fraction_bits = PrivateAveraging(protocol.privacy, fewest_clients, {}).fraction_bits();
    }
    aggregator.emplace(std::move(setup), reducer);
  }
  reducer.stream.synchronise();
}

void Batch::begin_round(int number) {
  round = number;
  closed = false;
  last = round == rounds;
  for (std::size_t model = 0; model < samplers.size(); ++model) {
    if (timelines.empty()) {
      samplers[model].draw(round);
      continue;
    }
    timelines[model].advance_to(round);
    samplers[model].overrule(timelines[model].invited(), timelines[model].arrivals());
  }
}

void Batch::close_round() {
  if (std::exchange(closed, true) || !aggregator) return;
  const Stopwatch stopwatch;
  if (needs.asynchrony) keep_versions();
  for (int model = 0; model < models() && protocol.secure_aggregation; ++model) {
    Timeline& timeline = timelines[model];
    if (health[model] == Health::ok && !timeline.turns().empty())
      timeline.usage.masking_seconds += aggregator->mask(model, timeline.ring());
  }
  aggregator->close_round([this](ServerContext& server) { strategy->aggregate(server); }, health);
  aggregation_seconds += stopwatch.elapsed().count();
}

double Batch::reporting_share() const {
  if (method.is_baseline()) return 1;
  const auto [sampling, dropout] = protocol.participation;
  if (needs.asynchrony) return sampling / protocol.steps_in_round;
  return sampling * protocol.privacy.sampling_rate * (1 - dropout);
}

double Batch::rate_factor(int version) const {
  return protocol.schedule.factor(version / protocol.aggregations_in_round() + 1, protocol.rounds);
}

int Batch::completed_round() const {
  const int each = protocol.aggregations_in_round();
  return round % each == 0 ? round / each : 0;
}

Turn Batch::turn_of(int model, std::int64_t client) const {
  return timelines.empty() ? Turn{static_cast<std::int32_t>(client), round - 1}
                           : timelines[model].turn_of(client);
}

DeviceSpan Batch::version(int number) const {
  return number == round - 1 ? global()
                             : DeviceSpan{versions_.at(number).as<float>(), layout.size, models()};
}

DeviceSpan Batch::hold_version(int number, Device& device) {
  Buffer& kept = versions_[number];
  if (kept.bytes() == 0) kept = device.allocate(global_.bytes());
  return {kept.as<float>(), layout.size, models()};
}

/// Before the step, which overwrites the present version.
void Batch::keep_versions() {
  std::set<int> wanted;
  for (const Timeline& timeline : timelines) wanted.merge(timeline.versions(false));
  std::erase_if(versions_, [&](const auto& kept) { return !wanted.contains(kept.first); });
  if (wanted.contains(round - 1))
    VectorOps(*stream_).copy(hold_version(round - 1, stream_->device()), global());
}

RandomKey Batch::uplink_key(int model, const Turn& turn) const {
  return federations[model].order_key.with("uplink").with(turn.version).with(turn.client);
}

/// A fresh update that arrives at once stays a model, so that at a rate of 1 its bits are FedAvg's.
void Batch::detach(DeviceSpan weights, int model, const Turn& turn, Stream& stream) const {
  if (!needs.asynchrony || needs.asynchrony->mixes || (turn.arrives && turn.version == round - 1))
    return;
  const FlatRange trainable = layout.trainable();
  VectorOps(stream).add_scaled(weights.part(trainable), -1,
                               version(turn.version).slice(model).part(trainable));
}

/// FedBuff leaves the running statistics as they are, for their plain mean.
void Batch::attach(DeviceSpan weights, int model, const Turn& turn, Stream& stream) const {
  if (!needs.asynchrony) return;
  const int staleness = round - 1 - turn.version;
  const auto factor = static_cast<float>(needs.asynchrony->rate /
                                         std::pow(1 + staleness, needs.asynchrony->exponent));
  const FlatRange moved = needs.asynchrony->mixes ? layout.whole() : layout.trainable();
  float* own = weights.part(moved).data;
  const DeviceSpan present = global().slice(model).part(moved);
  if (!needs.asynchrony->mixes && staleness > 0) {
    stream.run(op::AddScaled{moved.count, 1, present.data, factor, own, nullptr, own});
  } else if (factor != 1) {
    VectorOps(stream).scale_update(weights.part(moved), factor, present);
  }
}

void Batch::server_fields(Archive& archive, Stream& stream) {
  archive.on_device("weights", global().data, global().size(), stream);
  aggregator->server_state().fields(archive, stream);
  if (!needs.asynchrony) return;
  std::vector<std::int32_t> numbers;
  numbers.reserve(versions_.size());
  for (const auto& kept : versions_) numbers.push_back(kept.first);
  archive.array("versions/number", numbers);
  for (const int number : numbers)
    archive.on_device("versions/weights", hold_version(number, stream.device()).data,
                      global().size(), stream);
}

}  // namespace fedbench
