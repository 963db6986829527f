#include "suites/surveillance/trials.hpp"

#include <map>

namespace fedbench::surveillance {
namespace {

/// `whole` has the stage's data, and all its clients. `key` is the method's own.
void add_trials(Trials& trials, Trial trial, const Protocol& method, const SmallFederation& whole,
                RandomKey key) {
  const auto add = [&](SmallFederation one, RandomKey own) {
    one.federation.order_key = own.with("order");
    one.federation.privacy_key = own.with("privacy");
    trials.list.push_back(trial);
    trials.plan.federations.push_back(std::move(one));
  };
  const auto alone = [&whole](RowRange rows, RandomKey start_key) {
    SmallFederation one = whole;
    one.federation.clients = std::make_shared<StoredClients>(std::vector{rows});
    one.start_key = start_key;
    return one;
  };
  if (is_federated(method)) return add(whole, key);
  if (method.method == kCentral) return add(alone({0, whole.test.first}, whole.start_key), key);
  for (trial.client = 0; trial.client < std::ssize(whole.clients()); ++trial.client) {
    const RowRange rows = whole.clients()[trial.client];
    if (rows.count > 0)
      add(alone(rows, whole.start_key.with(trial.client)), key.with(trial.client));
  }
}

}  // namespace

Trials plan_trials(const Outbreak& outbreak, const Options& options, const MlpPlan& mlp) {
  Trials trials{
      .plan = {.mlp = mlp, .threshold = options.threshold, .make_data = [&outbreak](int data) {
                 return outbreak.rows(outbreak.stages()[data / outbreak.draws()],
                                      data % outbreak.draws());
               }}};
  for (const Protocol& method : options.methods) {
    // A baseline trains without a break, unless its rate changes between rounds.
    const int joined = method.schedule.is_constant() ? method.rounds : 1;
    const Protocol baseline{.rounds = method.rounds / joined,
                            .epochs = method.epochs * joined,
                            .steps = method.steps * joined,
                            .schedule = method.schedule};
    trials.plan.protocols.push_back(is_federated(method) ? method : baseline);
    trials.plan.labels.push_back(method.method);
  }

  // An asynchronous method has a protocol for each length of round. The first takes its place.
  std::map<std::pair<int, int>, int> by_steps;
  const auto protocol_of = [&](int method, std::int64_t clients) {
    if (find_method(options.methods[method].method).kind != MethodKind::asynchronous) return method;
    const Protocol own = options.methods[method].for_clients(clients);
    std::vector<Protocol>& all = trials.plan.protocols;
    const auto earlier = by_steps.lower_bound({method, 0});
    const bool is_first = earlier == by_steps.end() || earlier->first.first != method;
    const int index =
        by_steps.try_emplace({method, own.steps_in_round}, is_first ? method : all.size())
            .first->second;
    all.resize(std::max<std::size_t>(all.size(), index + 1));
    trials.plan.labels.resize(all.size(), own.method);
    all[index] = own;
    return index;
  };
  for (int index = 0; index < std::ssize(outbreak.stages()); ++index) {
    const Stage& stage = outbreak.stages()[index];
    std::vector<RowRange> clients;
    for (std::int32_t first = 0; const auto& holding : outbreak.holdings(stage)) {
      first +=
          clients.emplace_back(RowRange{first, static_cast<std::int32_t>(holding.size())}).count;
    }
    SmallFederation whole{.federation = {std::make_shared<StoredClients>(clients)},
                          .test = {stage.patients, static_cast<int>(outbreak.test().size())}};
    const RandomKey key = outbreak.environments()[stage.environment].key.with(stage.step);
    for (int method = 0; method < std::ssize(options.methods); ++method) {
      for (int repeat = 1; repeat <= options.repeats; ++repeat) {
        whole.protocol = protocol_of(method, std::ssize(clients));
        whole.data = index * outbreak.draws() + (repeat - 1) % outbreak.draws();
        whole.start_key = key.with("start").with(repeat);
        whole.federation.sampling_key = key.with("sampling").with(repeat);
        add_trials(trials, {index, method, repeat, kServer}, options.methods[method], whole,
                   key.with(options.methods[method].method).with(repeat));
      }
    }
  }
  return trials;
}

}  // namespace fedbench::surveillance
