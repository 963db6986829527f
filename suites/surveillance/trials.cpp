#include "suites/surveillance/trials.hpp"

#include "models/mlp.hpp"
#include "mpi/placement.hpp"

namespace fedbench::surveillance {
namespace {

constexpr int kFederatedCourse = 0;
constexpr int kUnbrokenCourse = 1;

/// `whole` has the stage's data, and all its clients.
void add_trials(Trials& trials, Trial trial, const StudyMethod& method, SmallFederation whole) {
  const auto add = [&](SmallFederation federation) {
    trials.list.push_back(trial);
    trials.plan.federations.push_back(std::move(federation));
  };
  if (method.federated()) return add(std::move(whole));
  whole.course = kUnbrokenCourse;
  const std::vector<RowRange> clients = std::exchange(whole.clients, {{0, whole.test.first}});
  if (method.name == kCentral) return add(std::move(whole));
  for (trial.client = 0; trial.client < std::ssize(clients); ++trial.client) {
    if (clients[trial.client].count == 0) continue;
    SmallFederation alone = whole;
    alone.clients = {clients[trial.client]};
    alone.start_key = whole.start_key.with(trial.client);
    alone.key = whole.key.with(trial.client);
    add(std::move(alone));
  }
}

}  // namespace

Trials plan_trials(const Outbreak& outbreak, const Options& options) {
  MlpSchedule unbroken = options.schedule;
  unbroken.epochs *= options.rounds;
  check_mlp_schedule(unbroken);
  Trials trials{
      .plan = {.shape = mlp_shape(std::ssize(outbreak.cohort().features), options.hidden),
               .courses = {{options.schedule, options.rounds, options.privacy}, {unbroken}},
               .threshold = options.threshold,
               .make_data = [&outbreak](int data) {
                 return outbreak.rows(outbreak.stages()[data / outbreak.draws()],
                                      data % outbreak.draws());
               }}};
  for (const StudyMethod& method : options.methods) trials.plan.servers.push_back(method.server);

  for (int index = 0; index < std::ssize(outbreak.stages()); ++index) {
    const Stage& stage = outbreak.stages()[index];
    SmallFederation whole{.course = kFederatedCourse,
                          .test = {stage.patients, static_cast<int>(outbreak.test().size())}};
    std::int32_t first = 0;
    for (const auto& holding : outbreak.holdings(stage)) {
      whole.clients.push_back({first, static_cast<std::int32_t>(holding.size())});
      first += whole.clients.back().count;
    }
    const RandomKey key = outbreak.environments()[stage.environment].key.with(stage.step);
    for (int method = 0; method < std::ssize(options.methods); ++method) {
      for (int repeat = 1; repeat <= options.repeats; ++repeat) {
        whole.server = method;
        whole.data = index * outbreak.draws() + (repeat - 1) % outbreak.draws();
        whole.start_key = key.with("start").with(repeat);
        whole.key = key.with(options.methods[method].name).with(repeat);
        add_trials(trials, {index, method, repeat, kServer}, options.methods[method], whole);
      }
    }
  }
  return trials;
}

}  // namespace fedbench::surveillance
