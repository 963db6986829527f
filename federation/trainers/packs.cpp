#include "federation/trainers/packs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

namespace fedbench {
namespace {

/// The most clients that a CPU trains at once. A narrower pack would end no sooner.
constexpr int kPackLanes = 16;
/// A wider pack would outgrow the CPU's cache.
constexpr int kWidestCpuPack = 64;
constexpr int kWidestGpuPack = 4096;
/// With several packs each, the last to end leaves the other workers little to wait for.
constexpr int kPacksForAWorker = 4;
/// A pack ends once it holds so much on the device.
constexpr double kMaxPackBytes = 32 << 20;

/// A checkpoint adds one file for the federations that have finished since the one before.
constexpr const char* kFinished = "packs/finished/";
constexpr const char* kPaused = "packs/paused";

double predicted_rows(const PackedPlan& plan, const SmallFederation& federation) {
  return federation.test.count + plan.threshold_rows(federation).count;
}

/// A federation's probabilities, models and state, and its data if that is new to the pack.
double bytes_held(const PackedPlan& plan, const WeightLayout& layout, const StrategyNeeds& needs,
                  const SmallFederation& federation, bool new_data) {
  const double rows = new_data ? federation.test.first + federation.test.count : 0;
  const auto clients = static_cast<double>(federation.clients().size());
  return (rows * (plan.mlp.shape.widths[0] + 1) + predicted_rows(plan, federation) +
          plan.mlp.shape.size()) *
             sizeof(float) +
         BinaryScorer::kSetBytes +
         clients *
             (MlpCohort::client_bytes(layout, needs) + DeviceArrays::bytes(needs.client_state)) +
         Aggregator::bytes(layout, needs, clients);
}

}  // namespace

std::vector<Pack> cut_into_packs(const PackedPlan& plan, int workers, int widest,
                                 std::span<const FederationOutcome> so_far) {
  const auto kind_of = [&](int index) {
    return std::pair(plan.federations[index].protocol, so_far[index].scores.size());
  };
  std::vector<double> longest(plan.federations.size());
  std::vector<int> order;
  double all_steps = 0;
  for (int index = 0; index < std::ssize(plan.federations); ++index) {
    if (so_far[index].finished()) continue;
    const SmallFederation& federation = plan.federations[index];
    order.push_back(index);
    longest[index] =
        plan.steps(federation, std::ranges::max(federation.clients(), {}, &RowRange::count).count);
    all_steps += plan.planned_steps(federation);
  }
  std::ranges::stable_sort(order, {},
                           [&](int index) { return std::pair(kind_of(index), -longest[index]); });

  const WeightLayout layout(plan.mlp.shape);
  std::vector<StrategyNeeds> needs;
  needs.reserve(plan.protocols.size());
  for (const Protocol& protocol : plan.protocols) needs.push_back(protocol.needs(layout));
  std::vector<Pack> packs;
  for (auto next = order.begin(); next != order.end();) {
    const auto kind = kind_of(*next);
    const double row_of_lanes = kPackLanes * std::max(longest[*next], 1.0);
    const double rows = std::floor(all_steps / workers / kPacksForAWorker / row_of_lanes);
    const double most_steps = row_of_lanes * std::clamp<double>(rows, 1, 1.0 * widest / kPackLanes);
    Pack& pack = packs.emplace_back();
    std::set<int> data;
    for (; next != order.end() && pack.bytes < kMaxPackBytes; ++next) {
      const SmallFederation& federation = plan.federations[*next];
      const double steps = pack.steps + plan.planned_steps(federation);
      if (kind_of(*next) != kind || (steps > most_steps && !pack.members.empty())) break;
      pack.members.push_back(*next);
      pack.steps = steps;
      pack.bytes += bytes_held(plan, layout, needs[kind.first], federation,
                               data.insert(federation.data).second);
    }
  }
  std::ranges::stable_sort(packs, std::greater(), &Pack::steps);
  return packs;
}

Packs::Packs(const PackedPlan& plan, double stage_steps, std::vector<FederationOutcome>& outcomes,
             std::function<void()> after_stage, Executor& executor)
    : plan_(plan), outcomes_(outcomes), after_stage_(std::move(after_stage)), executor_(executor) {
  outcomes.assign(plan.federations.size(), {});
  ran_.resize(outcomes.size());
  if (const Checkpointer& checkpoints = executor.checkpoints(); checkpoints.resumes()) {
    executor.phases().enter("resume");
    executor.together([&] {
      checkpoints.load("study", [&](Archive& archive) { archive.int64("waves", stages_done_); });
      for (const std::string& name : checkpoints.names("packs/")) {
        checkpoints.load(name, [&](Archive& archive) { outcome_fields(archive, {}); });
      }
    });
  }
  std::ranges::transform(outcomes, std::back_inserter(stored_), &FederationOutcome::finished);

  const Layout& layout = executor.layout();
  const int own =
      layout.on_gpu() ? std::min(layout.threads, executor.machine().jobs_per_gpu) : layout.threads;
  std::int64_t workers = executor.dry() ? own * layout.ranks : own;
  executor.sum({&workers, 1});
  const std::vector<Pack> packs = cut_into_packs(
      plan, static_cast<int>(workers), layout.on_gpu() ? kWidestGpuPack : kWidestCpuPack, outcomes);
  declare_needs(packs, own);
  for (auto first = packs.begin(), end = first; first != packs.end(); first = end) {
    for (double steps = 0; end != packs.end(); steps += (end++)->steps) {
      if (end - first >= workers && steps >= stage_steps * static_cast<double>(workers)) break;
    }
    stages_.emplace_back(first, end);
  }
  for (FederationOutcome& outcome : outcomes) {
    if (executor.rank() != 0 && outcome.finished()) outcome = {};
  }
}

void Packs::declare_needs(const std::vector<Pack>& packs, int workers) const {
  double pack = 0;
  for (const Pack& one : packs) pack = std::max(pack, one.bytes);
  double scores = 0;
  double longest = 0;
  for (const SmallFederation& federation : plan_.federations) {
    scores += plan_.protocols[federation.protocol].rounds;
    longest = std::max<double>(longest, federation.test.first);
  }
  executor_.set_workers(workers, {Store::device, "the workers' packs", "lower --threads", pack});
  executor_.need({Store::host, "packs being made", "lower --threads",
                  workers * (pack + plan_.mlp.kernel_bytes(longest))});
  // A message of outcomes is made, gathered and read, and the final weights are stacked for their
  // file.
  const double weights =
      static_cast<double>(plan_.federations.size()) * plan_.mlp.shape.parameters() * sizeof(float);
  const double outcomes = scores * sizeof(BinaryScore) + weights;
  const std::string fewer = "train fewer models, or for fewer rounds";
  executor_.need(
      {Store::host, "every model's scores and weights", fewer, 4 * outcomes, {outcomes}, true});
  executor_.need(final_weights_need(weights, weights, fewer));
}

Job Packs::job_of(const Pack& pack, double share_of_a_step) {
  Job job{.begun = [this, &pack] { return outcomes_[pack.members.front()].paused; },
          .for_rank_0 = true};
  job.run = [this, &pack, share_of_a_step](Worker& worker) -> std::optional<std::string> {
    const std::string name = fmt::format("clients of {} federations", pack.members.size());
    const NamedRange range(worker.stream().device(), name.c_str());
    executor_.phases().add(run_pack(
        plan_, pack.members, worker.stream(), outcomes_,
        [&](double steps) { executor_.progress().advance_share(steps * share_of_a_step); },
        executor_.checkpoints().pause()));
    for (const int index : pack.members) ran_[index] = 1;
    if (outcomes_[pack.members.front()].paused) return std::nullopt;
    std::vector<FederationOutcome> own;
    for (const int index : pack.members) {
      if (executor_.rank() != 0) own.push_back(std::exchange(outcomes_[index], {}));
    }
    return to_bytes(own);
  };
  job.ended = [this, &pack](std::string message) {
    if (message.empty()) return;
    for (auto index = pack.members.begin();
         auto& outcome : from_bytes<std::vector<FederationOutcome>>(std::move(message))) {
      outcomes_[*index++] = std::move(outcome);
    }
  };
  return job;
}

void Packs::step() {
  const std::vector<Pack>& stage = stages_.front();
  // Packs share no data that would be worth keeping on a rank, so each counts as a client of its
  // own.
  std::vector<Job> places;
  places.reserve(stage.size());
  for (const Pack& pack : stage) places.push_back({{static_cast<int>(places.size()), pack.steps}});
  executor_.balance(places);
  double now = 0;
  double own = 0;
  double all = 0;
  for (const Job& job : places) {
    now += job.placement.cost;
    if (job.placement.rank == executor_.rank()) own += job.placement.cost;
  }
  for (const std::vector<Pack>& packs : stages_) {
    for (const Pack& pack : packs) all += pack.steps;
  }

  std::vector<Job> jobs;
  for (const Pack& pack : stage) {
    const JobCost placement = places[jobs.size()].placement;
    jobs.emplace_back(job_of(pack, 1 / own)).placement = placement;
    for (std::size_t member = 0; member < pack.members.size() && executor_.dry(); ++member) {
      const SmallFederation& federation = plan_.federations[pack.members[member]];
      const Protocol& protocol = plan_.protocols[federation.protocol];
      double rows = 0;
      const LocalWork work{protocol.epochs, protocol.steps, plan_.mlp.schedule.batch};
      for (const RowRange& client : federation.clients())
        rows += static_cast<double>(work.samples_of(client.count));
      const double steps = plan_.planned_steps(federation);
      executor_.expect(
          plan_.labels[federation.protocol],
          {1, steps,
           plan_.mlp.training_flops(protocol, rows * protocol.rounds, steps) +
               plan_.mlp.prediction_flops(predicted_rows(plan_, federation) * protocol.rounds)});
    }
  }
  const std::size_t stages = stages_done_ + stages_.size();
  executor_.progress().begin(
      stages == 1 ? "training" : fmt::format("stage {} of {}", round(), stages), now, all - now);
  executor_.map("train", std::move(jobs));
  stages_.pop_front();
  ++stages_done_;
  if (!executor_.dry()) after_stage_();
}

void Packs::outcome_fields(Archive& archive, std::vector<std::int32_t> indices) {
  const std::size_t parameters = plan_.mlp.shape.parameters();
  archive.array("federation", indices);
  for (const std::int32_t index : indices) {
    if (index < 0 || index >= std::ssize(outcomes_)) Snapshot::refuse("federation");
    const SmallFederation& federation = plan_.federations[index];
    FederationOutcome& outcome = outcomes_[index];
    auto rounds = static_cast<int>(outcome.scores.size());
    archive.int32("rounds", rounds);
    archive.int64("client_steps", outcome.client_steps);
    archive.values("weights", outcome.weights, parameters);
    outcome.paused = rounds < plan_.protocols[federation.protocol].rounds;
    outcome.scores.resize(rounds, {.n = federation.test.count});
    for (BinaryScore& score : outcome.scores) {
      for (std::int32_t* count : {&score.tp, &score.fp, &score.tn, &score.fn})
        archive.int32("tp_fp_tn_fn", *count);
      for (double* rate : {&score.auc, &score.loss}) archive.real("auc_loss", *rate);
      if (archive.has("threshold")) archive.real("threshold", score.threshold);
      if (archive.has("health")) archive.int32("health", score.health);
      if (score.diverged() && score.health == Health::ok) score.health = Health::diverged;
    }
    outcome.usage.resize(plan_.protocols[federation.protocol].is_timed() ? rounds : 0);
    for (Usage& usage : outcome.usage) usage.fields(archive);
    if (!outcome.paused) continue;
    if (archive.has("state_size")) {
      archive.size("state_size", outcome.state);
      archive.values("state", std::span(outcome.state));
      continue;
    }
    // Release 0.1.0 stored two moments for every method, without their padding.
    const std::size_t size = plan_.mlp.shape.size();
    outcome.state.resize(2 * size);
    for (const std::size_t first : {std::size_t{0}, size}) {
      archive.values("moments", std::span(outcome.state).subspan(first, parameters));
    }
  }
}

void Packs::save() {
  // Rank 0 saves all, so it needs the packs that have paused elsewhere since the last checkpoint.
  std::vector<std::pair<int, FederationOutcome>> own;
  for (int index = 0; index < std::ssize(outcomes_) && executor_.rank() != 0; ++index) {
    if (std::exchange(ran_[index], 0) != 0 && outcomes_[index].paused)
      own.emplace_back(index, outcomes_[index]);
  }
  for (auto& theirs : gather_on_rank_0(executor_.machine().world, own)) {
    for (auto& [index, outcome] : theirs) outcomes_[index] = std::move(outcome);
  }
  if (executor_.rank() != 0) return;

  std::vector<std::int32_t> finished;
  std::vector<std::int32_t> paused;
  for (int index = 0; index < std::ssize(outcomes_); ++index) {
    if (outcomes_[index].paused) paused.push_back(index);
    if (outcomes_[index].finished() && !stored_[index]) finished.push_back(index);
    stored_[index] = outcomes_[index].finished();
  }
  Checkpointer& checkpoints = executor_.checkpoints();
  const std::vector<std::string> earlier = checkpoints.names(kFinished);
  for (const std::string& name : earlier) checkpoints.keep(name);
  if (!finished.empty()) {
    checkpoints.put(fmt::format("{}{}", kFinished, earlier.size()),
                    [&](Archive& archive) { outcome_fields(archive, finished); });
  }
  checkpoints.put(kPaused, [&](Archive& archive) { outcome_fields(archive, paused); });
  checkpoints.put("study", [&](Archive& archive) { archive.int64("waves", stages_done_); });
}

}  // namespace fedbench
