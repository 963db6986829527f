// What the graph trainer's runs need of memory and work, before any of them starts.
#include <algorithm>
#include <cmath>

#include "federation/trainers/graph_trainer.hpp"

namespace fedbench {
namespace {

const std::vector<RowRange>& sizes_of(const Batch& batch) {
  return static_cast<const StoredClients&>(*batch.federations.front().clients).rows;
}

}  // namespace

double GraphTrainer::bytes(const Batch& batch) const {
  // A run that keeps its best round has a second copy of each model and state.
  const double copies = plan_.runs[batch.index].keeps_best ? 2 : 1;
  const double model = network_of(batch).weight_bytes();
  const double state = copies * DeviceArrays::bytes(batch.needs.client_state);
  const double sites = std::ceil(static_cast<double>(sizes_of(batch).size()) / executor_.ranks());
  // A baseline's sites keep their optimiser's two moments as well.
  if (batch.method.is_baseline()) return model + sites * (state + 2 * model);
  const double senders = std::ceil(sites * batch.protocol.participation.sampling);
  const double waiting =
      executor_.layout().on_gpu() ? 0 : Aggregator::waiting_models(batch.needs, senders);
  // Each client that is under way has a version to start from, or its update.
  const double in_flight = batch.needs.asynchrony ? senders + 2 : 0;
  const double optimiser = batch.needs.trains_own_model ? 2 * model : 0;
  return (copies + waiting + in_flight) * model +
         std::min(sites, senders * batch.rounds) * (state + optimiser) +
         Aggregator::bytes(batch.layout, batch.needs, senders);
}

double GraphTrainer::work(const Batch& batch) const {
  const LocalWork work = batch.work(network_of(batch).training.batch);
  std::int64_t samples = 0;
  for (const RowRange& site : sizes_of(batch)) samples += work.samples_of(site.count);
  return static_cast<double>(samples) * batch.reporting_share();
}

void GraphTrainer::declare_needs(const Batches& batches) {
  double largest_model = 0;
  double all = 0;
  double largest = 0;
  double certain = 0;  // What the largest run holds on the average rank after its first round.
  double least_saved = 0;
  double most_saved = 0;
  for (const Batch& batch : batches) {
    const double model = network_of(batch).weight_bytes();
    largest_model = std::max(largest_model, model);
    all += bytes(batch);
    largest = std::max(largest, bytes(batch));
    const auto sites = static_cast<double>(sizes_of(batch).size());
    const auto empty =
        static_cast<double>(std::ranges::count(sizes_of(batch), 0, &RowRange::count));
    const double reporting = std::floor((sites - empty) * batch.reporting_share());
    const double own =
        batch.protocol.system.has_clock ? 0 : std::floor(reporting / executor_.ranks());
    double server =
        batch.method.is_baseline() ? 0 : Aggregator::bytes(batch.layout, batch.needs, own);
    // A CPU touches its sum of the updates only once more have come than may wait.
    if (server > 0 && !batch.needs.every_model && !executor_.layout().on_gpu())
      server -= std::max(2 - own, 0.0) * model;
    certain =
        std::max(certain, model + server + own * DeviceArrays::bytes(batch.needs.client_state));
    const bool personal = batch.needs.personal_models;
    most_saved += model * (personal ? std::min(sites, (reporting + 1) * batch.rounds) + 1 : 1);
    if (plan_.runs[batch.index].extendable)
      most_saved += bytes(batch) * (personal ? executor_.ranks() : 1);
    const double parameters = 1.0 * network_of(batch).graph.parameter_count() * sizeof(float);
    least_saved = std::max(least_saved, parameters * (personal ? std::max(1.0, reporting) : 1));
  }
  const double state = std::max(largest, std::min(all, budget_));
  std::vector<const NetworkPlan*> networks;
  networks.reserve(plan_.networks.size());
  for (const NetworkPlan& network : plan_.networks) networks.push_back(&network);
  CohortNeeds cohort;
  for (const auto& [key, recipe] : recipes_) {
    // A client in transit has its weights, payload and earlier state.
    const double bytes = recipe.cohort_bytes(executor_.machine()) +
                         3 * (recipe.cohort - 1) * recipe.network.weight_bytes();
    cohort = {std::max(cohort.clients, recipe.cohort), std::max(cohort.bytes, bytes)};
  }
  jobs_.emplace(plan_.dataset, plan_.shards, networks, state, HUGE_VAL, executor_, cohort);
  const std::string smaller = "lower clients or model.width";
  const int workers = executor_.workers().size();
  executor_.need(
      {Store::device, "the runs' models and state",
       largest > budget_ ? smaller + ", or use more ranks" : "lower run.state_memory_mib", state,
       executor_.on_each_rank(certain)});
  // A worker has its client's weights, payload and earlier state, and an average has its sums.
  executor_.need({Store::device, "models in transit", smaller, (3 * workers + 4) * largest_model});
  // It holds a paused job's three models while it writes a round's sums, which are up to four.
  executor_.need({Store::host, "models in transit", smaller,
                  ((4 + 3 * cohort.clients) * workers + 1) * largest_model});
  executor_.need(final_weights_need(
      most_saved, least_saved, "lower repeats, clients or model.width, or list fewer methods"));
  if (plan_.table.values.empty()) return;
  // Under `central` a job has every row, as floats on the host and on the device.
  executor_.need({Store::host, "the table, and the jobs' scaled rows",
                  "use fewer rows, features or --threads",
                  8.0 * (workers + 1) * static_cast<double>(plan_.table.values.size())});
}

}  // namespace fedbench
