#include "federation/simulation/protocol.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/error.hpp"

namespace fedbench {
namespace {

constexpr std::int64_t kMaxTimedClients = 1'000'000;
constexpr int kMaxStepsInRound = 1000;

/// Why the clock, compression, masks or DP-SGD cannot go with the rest; empty if they can.
std::string obstacle_to_effects(const Protocol& protocol, const StrategyNeeds& needs,
                                const WeightLayout& layout, std::int64_t clients) {
  const SystemModel& system = protocol.system;
  if (protocol.is_timed() && clients > kMaxTimedClients)
    return fmt::format("the clock, compression and secure aggregation take {} clients at most",
                       kMaxTimedClients);
  const std::int64_t invited = protocol.participation.invited_of(clients);
  const std::int64_t summed = needs.asynchrony ? needs.asynchrony->buffer_for(invited) : invited;
  if (summed > clients)
    return fmt::format(
        "its buffer of {} is larger than the {} clients, each of which is in it once at most",
        summed, clients);
  if (protocol.steps_in_round > kMaxStepsInRound)
    return fmt::format(
        "a round would have over {} of its steps: lower sampling, or raise the buffer",
        kMaxStepsInRound);
  const auto is_sometimes_offline = [](const ClientProfile& client) {
    return client.availability < 1;
  };
  const bool is_offline = system.listed ? std::ranges::any_of(*system.listed, is_sometimes_offline)
                                        : is_sometimes_offline(system.median);
  if (protocol.privacy.enabled() && (needs.asynchrony || is_offline || system.extra_clients > 0))
    return "DP-FedAvg needs each client's part to be independent of the others', so it takes no "
           "asynchrony, extra clients or availability: use privacy.unit=sample";
  if ((needs.asynchrony || is_offline || system.deadline_seconds > 0) && needs.fewest_clients > 1)
    return "it needs a set number of clients in a round, so it takes no deadline or availability";
  if (protocol.secure_aggregation && (needs.every_model || (summed < 2 && clients > 1)))
    return "its server sees single models, which secure aggregation is there to hide";
  if (protocol.compression.kind != Compression::Kind::none && needs.extra_to_server < 0)
    return "its clients keep some layers, and compression works on whole models: leave one out";
  if (!protocol.sample_privacy.enabled()) return "";
  if (needs.trains_own_model) return "DP-SGD does not cover a client's second model";
  const auto is_trained_statistic = [&](const Parameter& tensor) {
    return tensor.role() == Role::running_statistic && tensor.stage >= layout.first_trained_stage;
  };
  return std::ranges::any_of(layout.tensors, is_trained_statistic)
             ? "batch norm mixes the samples that DP-SGD must keep apart: set model.norm=group, or "
               "freeze those layers with model.trainable"
             : "";
}

}  // namespace

int Protocol::aggregations() const {
  const MethodKind kind = find_method(method).kind;
  if (kind == MethodKind::initial) return 1;
  return rounds * (kind == MethodKind::strategy_by_epoch ? epochs : steps_in_round);
}

Protocol Protocol::for_clients(std::int64_t clients) const {
  Protocol own = *this;
  if (find_method(method).kind != MethodKind::asynchronous) return own;
  const std::int64_t invited = std::max<std::int64_t>(1, participation.invited_of(clients));
  const std::int64_t buffer =
      needs(WeightLayout(Graph())).asynchrony.value_or(Asynchrony{}).buffer_for(invited);
  own.steps_in_round = static_cast<int>(divide_up(invited, buffer));
  return own;
}

LocalWork Protocol::work() const {
  return {find_method(method).kind == MethodKind::strategy_by_epoch ? 1 : epochs, steps, batch};
}

/// As in Opacus, a sample's chance is one over the batches of an epoch. The noise is for a client
/// that trains for every aggregation.
PrivacyOptions Protocol::private_steps(std::int64_t examples) const {
  PrivacyOptions options{
      .clip = sample_privacy.clip,
      .noise_multiplier = sample_privacy.noise_multiplier,
      .sampling_rate = 1 / static_cast<double>(divide_up<std::int64_t>(examples, batch)),
      .delta = sample_privacy.delta};
  if (sample_privacy.epsilon > 0)
    options.noise_multiplier =
        noise_for(sample_privacy.epsilon, options, work().steps_of(examples) * aggregations());
  return options;
}

std::optional<Guarantee> Protocol::guarantee(std::span<const std::int64_t> sizes) const {
  if (!has_server()) return std::nullopt;
  if (privacy.enabled())
    return Guarantee{privacy, aggregations(), privacy_spent(privacy, aggregations())};
  std::optional<Guarantee> weakest;
  std::set<std::int64_t> batches_seen{0};
  for (const std::int64_t examples : sizes) {
    if (!sample_privacy.enabled() ||
        !batches_seen.insert(divide_up<std::int64_t>(examples, batch)).second)
      continue;
    const PrivacyOptions options = private_steps(examples);
    const std::int64_t taken = work().steps_of(examples) * aggregations();
    const PrivacySpent spent = privacy_spent(options, taken);
    if (!weakest || spent.epsilon > weakest->spent.epsilon) weakest = {options, taken, spent};
  }
  return weakest;
}

StrategyNeeds Protocol::needs(const WeightLayout& layout, Strategy* strategy) const {
  const Method& chosen = find_method(method);
  StrategyNeeds all = strategy != nullptr
                          ? strategy->declare(layout)
                          : chosen.make(chosen.completed(hyperparameters))->declare(layout);
  if (has_server() && compression.kind == Compression::Kind::top_k)
    all.client_state.push_back({"residual", layout.trainable_end});
  return all;
}

void Protocol::check(const WeightLayout& layout, std::int64_t clients, bool is_new) const {
  if (find_method(method).kind == MethodKind::strategy_by_epoch &&
      std::int64_t{rounds} * epochs > INT32_MAX) {
    throw InputError("{}: {} rounds of {} epochs are too many", method, rounds, epochs);
  }
  if (1.0 * rounds * steps_in_round * std::max(epochs, steps) > 1e9)
    throw InputError("{}: {} rounds of {} steps are too many", method, rounds, steps_in_round);
  const Method& chosen = find_method(method);
  const auto require = [&](bool holds, std::string_view otherwise) {
    if (!holds) throw InputError("{}: {}", method, otherwise);
  };
  require(clients > 0 || chosen.kind == MethodKind::initial, "no client has anything to train on");
  require(steps == 0 || chosen.kind != MethodKind::strategy_by_epoch,
          "it averages after each epoch, so it takes no train.steps");
  if (chosen.is_baseline()) return;
  const StrategyNeeds needs = this->needs(layout);
  require(needs.obstacle.empty() || !is_new, needs.obstacle + ": leave it out of `methods`");
  for (const auto* arrays : {&needs.server_state, &needs.client_state, &needs.payloads}) {
    for (const auto& [name, count] : *arrays) {
      require(count >= 0 && count % 8 == 0, "its array " + name + " must have 8n values");
    }
  }
  require(!needs.personal_models || !layout.batched,
          "this suite evaluates only the global model, and not each client's own");
  const std::int64_t invited = participation.invited_of(clients);
  require(invited >= needs.fewest_clients,
          fmt::format("its settings need {} clients in a round, but a round invites {}",
                      needs.fewest_clients, invited));
  require(!needs.every_model || invited <= op::kMaxDistances,
          fmt::format("it holds every model of a round, so it takes {} clients at most, not {}: "
                      "lower sampling",
                      op::kMaxDistances, invited));
  const std::string obstacle = obstacle_to_effects(*this, needs, layout, clients);
  require(obstacle.empty(), obstacle);
  if (!privacy.enabled()) return;
  require(!needs.every_model && !needs.personal_models && needs.payloads.empty(),
          "DP-FedAvg covers only strategies that use nothing but the mean update: leave this one "
          "out, or set privacy.clip=0");
  require(participation.sampling == 1,
          "DP-FedAvg samples clients itself: set privacy.sampling_rate instead of sampling");
}

}  // namespace fedbench
