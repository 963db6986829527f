#include "federation/simulation/batch.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "mpi/deadline.hpp"

namespace fedbench {

int Protocol::aggregations() const {
  const MethodKind kind = find_method(method).kind;
  if (kind == MethodKind::initial) return 1;
  return kind == MethodKind::strategy_by_epoch ? rounds * epochs : rounds;
}

StrategyNeeds Protocol::needs(const WeightLayout& layout) const {
  const Method& chosen = find_method(method);
  return chosen.make(chosen.completed(hyperparameters))->declare(layout);
}

void Protocol::check(const WeightLayout& layout, std::int64_t clients, bool is_new) const {
  if (find_method(method).kind == MethodKind::strategy_by_epoch &&
      std::int64_t{rounds} * epochs > INT32_MAX) {
    throw InputError("{}: {} rounds of {} epochs are too many", method, rounds, epochs);
  }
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
  if (!privacy.enabled()) return;
  require(!needs.every_model && !needs.personal_models && needs.payloads.empty(),
          "DP-FedAvg covers only strategies that use nothing but the mean update: leave this one "
          "out, or set privacy.clip=0");
  require(participation.sampling == 1,
          "DP-FedAvg samples clients itself: set privacy.sampling_rate instead of sampling");
}

Batch::Batch(int place, const Protocol& rules, std::vector<Federation> members,
             const WeightLayout& tensors)
    : index(place),
      protocol(rules),
      method(find_method(rules.method)),
      layout(tensors),
      federations(std::move(members)),
      strategy(method.make(method.completed(rules.hyperparameters))),
      needs(strategy->declare(tensors)),
      rounds(rules.aggregations()),
      epochs(method.kind == MethodKind::strategy_by_epoch ? 1 : rules.epochs),
      health(federations.size()) {
  const Participation participation = method.is_baseline() ? Participation{} : rules.participation;
  samplers.reserve(federations.size());
  for (const Federation& one : federations) {
    samplers.emplace_back(*one.clients, participation, one.sampling_key, privacy_of(one));
  }
}

std::optional<PrivateAveraging> Batch::privacy_of(const Federation& federation) const {
  if (!protocol.privacy.enabled() || method.is_baseline()) return std::nullopt;
  return PrivateAveraging(protocol.privacy, federation.clients->clients(), federation.privacy_key);
}

void Batch::start(std::span<const float> weights, std::vector<double> examples, Reducer& reducer,
                  std::int64_t fewest_clients, int partial_sums) {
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
  for (Sampler& sampler : samplers) sampler.draw(round);
}

void Batch::close_round() {
  if (std::exchange(closed, true) || !aggregator) return;
  const Stopwatch stopwatch;
  aggregator->close_round([this](ServerContext& server) { strategy->aggregate(server); }, health);
  aggregation_seconds += stopwatch.elapsed().count();
}

double Batch::reporting_share() const {
  if (method.is_baseline()) return 1;
  const auto [sampling, dropout] = protocol.participation;
  return sampling * protocol.privacy.sampling_rate * (1 - dropout);
}

double Batch::rate_factor() const {
  const auto current = static_cast<int>(std::int64_t{round - 1} * epochs / protocol.epochs) + 1;
  return protocol.schedule.factor(current, protocol.rounds);
}

int Batch::completed_round() const {
  const std::int64_t trained = std::int64_t{round} * epochs;
  return trained % protocol.epochs == 0 ? static_cast<int>(trained / protocol.epochs) : 0;
}

void Batch::server_fields(Archive& archive, Stream& stream) {
  archive.on_device("weights", global().data, global().size(), stream);
  aggregator->server_state().fields(archive, stream);
}

}  // namespace fedbench
