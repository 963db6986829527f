#include "federation/method_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "core/error.hpp"
#include "federation/strategies/strategy.hpp"

namespace fedbench {
namespace {

void require(bool holds, const std::string& otherwise) {
  if (!holds) throw InputError(otherwise);
}

int with_images(std::span<const std::int64_t> images) {
  return static_cast<int>(std::ssize(images) - std::ranges::count(images, 0));
}

int invited_of(const Participation& participation, int clients) {
  constexpr double kRounding = 1e-9;  // In binary, 0.29 * 100 falls short of 29.
  return std::max(1, static_cast<int>(participation.sampling * clients + kRounding));
}

void check_schedule(const MethodRun& run) {
  require(run.rounds >= 1 && run.epochs >= 1, "rounds and epochs must be at least 1");
  require(run.rounds <= std::numeric_limits<int>::max() / run.epochs,
          fmt::format("{} rounds of {} epochs are too many", run.rounds, run.epochs));
  require(run.score_every >= 0, "score_every must not be negative");
  const auto [sampling, dropout] = run.participation;
  require(sampling > 0 && sampling <= 1,
          fmt::format("sampling is {}, but must be above 0 and at most 1", sampling));
  require(dropout >= 0 && dropout <= 1,
          fmt::format("dropout is {}, but must be from 0 to 1", dropout));
}

void check_faults(const MethodRun& run) {
  std::set<int> seen;
  for (const ClientFault& fault : run.faults) {
    require(fault.client >= 0 && fault.client < std::ssize(run.train),
            fmt::format("a fault names a client that is not among the {}", run.train.size()));
    require(seen.insert(fault.client).second, "two faults name the same client");
    require(std::isfinite(fault.scale), "a fault's scale must be finite");
  }
}

void check_strategy(const MethodRun& run, Strategy& strategy, int clients) {
  const Graph no_tensors;
  const StrategyNeeds needs = strategy.declare(WeightLayout(no_tensors));
  const int invited = invited_of(run.participation, clients);
  require(invited >= needs.fewest_clients,
          fmt::format("its settings need {} clients in a round, but a round invites {}",
                      needs.fewest_clients, invited));
  require(!needs.every_model || invited <= op::kMaxDistances,
          fmt::format("it holds every model of a round, so it takes {} clients at most, not {}: "
                      "lower sampling",
                      op::kMaxDistances, invited));
  if (!run.privacy.enabled()) return;
  require(!needs.every_model && !needs.personal_models && needs.payloads.empty(),
          "DP-FedAvg covers only strategies that use nothing but the mean update: leave this one "
          "out, or set privacy.clip=0");
  require(run.participation.sampling == 1,
          "DP-FedAvg samples clients itself: set privacy.sampling_rate instead of sampling");
}

}  // namespace

int rounds_of(const MethodRun& run) {
  const MethodKind kind = find_method(run.method).kind;
  if (kind == MethodKind::initial) return 1;
  return kind == MethodKind::strategy_by_epoch ? run.rounds * run.epochs : run.rounds;
}

void check_run(const MethodRun& run, const std::vector<std::int64_t>& images) {
  const Method& method = find_method(run.method);
  const Hyperparameters hyperparameters = method.completed(run.hyperparameters);
  try {
    check_schedule(run);
    check_faults(run);
    require(method.kind == MethodKind::initial || with_images(images) > 0,
            "no client has a training image");
    if (method.is_baseline()) return;
    check_strategy(run, *method.make(hyperparameters), with_images(images));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", method.name, error.what()));
  }
}

Attendance attendance(const MethodRun& run, std::span<const std::int64_t> images, int round) {
  std::vector<std::int32_t> clients;
  for (int client = 0; client < std::ssize(images); ++client) {
    if (images[client] > 0) clients.push_back(client);
  }
  if (run.privacy.enabled()) {
    const PrivateAveraging rules(run.privacy, std::ssize(images), run.key);
    std::erase_if(clients, [&](int client) { return !rules.samples(round, client); });
  } else {
    clients = shuffled(std::move(clients), run.key.with("sampling").with(round));
    clients.resize(invited_of(run.participation, with_images(images)));
    std::ranges::sort(clients);
  }

  const auto invited = static_cast<int>(clients.size());
  const RandomKey key = run.key.with("absence").with(round);
  std::erase_if(clients,
                [&](int client) { return key.open_uniform(client) < run.participation.dropout; });
  return {invited, std::move(clients)};
}

}  // namespace fedbench
