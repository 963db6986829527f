// The federation's state in a checkpoint.
#include <fmt/format.h>

#include <utility>

#include "federation/ensemble/member_trainer.hpp"

namespace fedbench {
namespace {

constexpr const char* kFederation = "federation";

std::string member_name(const MemberId& id) { return "member/" + id; }

void put_lists(Snapshot& state, std::string_view name,
               const std::vector<std::vector<float>>& lists) {
  for (std::size_t i = 0; i < lists.size(); ++i) state.put(fmt::format("{}/{}", name, i), lists[i]);
}

std::vector<std::vector<float>> get_lists(const Snapshot& state, std::string_view name) {
  std::vector<std::vector<float>> lists;
  for (std::string key; state.has(key = fmt::format("{}/{}", name, lists.size()));) {
    lists.push_back(state.get<float>(key));
  }
  return lists;
}

void put_ended_jobs(Snapshot& state, const std::map<std::size_t, Trained>& jobs) {
  std::vector<std::int64_t> numbers;
  std::vector<std::int64_t> epochs;
  std::vector<std::int64_t> ranks;
  std::vector<double> seconds;
  std::vector<Ensemble> models;
  for (const auto& [job, trained] : jobs) {
    numbers.push_back(static_cast<std::int64_t>(job));
    epochs.push_back(trained.epochs);
    ranks.push_back(trained.rank);
    seconds.push_back(trained.seconds);
    models.push_back(trained.model);
  }
  state.put("jobs/number", std::move(numbers));
  state.put("jobs/epochs", std::move(epochs));
  state.put("jobs/rank", std::move(ranks));
  state.put("jobs/seconds", std::move(seconds));
  put_ensembles(state, "jobs/model", models);
}

std::map<std::size_t, Trained> get_ended_jobs(const Snapshot& state) {
  Pieces<std::int64_t> numbers(state, "jobs/number");
  Pieces<std::int64_t> epochs(state, "jobs/epochs");
  Pieces<std::int64_t> ranks(state, "jobs/rank");
  Pieces<double> seconds(state, "jobs/seconds");
  std::map<std::size_t, Trained> jobs;
  for (Ensemble& model : get_ensembles(state, "jobs/model")) {
    jobs[numbers.next()] = {std::move(model), static_cast<int>(epochs.next()),
                            static_cast<int>(ranks.next()), seconds.next()};
  }
  return jobs;
}

}  // namespace

Snapshot MemberTrainer::snapshot_of(const JobProgress& progress, Network& network) {
  const LocalProgress& training = progress.training;
  Snapshot state;
  put_training(state, network, training.place);
  if (training.best_epoch > 0 && !training.ended) state.put("best_weights", network.kept_weights());
  state.put_integer("epochs", training.epochs);
  state.put_integer("best_epoch", training.best_epoch);
  state.put_real("best_loss", training.best_loss);
  state.put_integer("ended", training.ended ? 1 : 0);
  state.put_real("seconds", progress.seconds);
  put_lists(state, "latest", progress.latest);
  put_lists(state, "best", progress.best);
  return state;
}

MemberTrainer::JobProgress MemberTrainer::restore_job(const Snapshot& state, Network& network) {
  if (state.has("best_weights")) {
    network.set_weights(state.get<float>("best_weights", network.graph().size));
    network.keep_weights();
  }
  return {.training = {.epochs = static_cast<int>(state.integer("epochs")),
                       .place = restore_training(state, network),
                       .best_epoch = static_cast<int>(state.integer("best_epoch")),
                       .best_loss = state.real("best_loss"),
                       .ended = state.integer("ended") != 0},
          .seconds = state.real("seconds"),
          .latest = get_lists(state, "latest"),
          .best = get_lists(state, "best")};
}

void MemberTrainer::save_state() {
  std::vector<Task> writes;
  std::vector<std::string> members;
  std::vector<std::int64_t> sizes;
  for (const MemberId& id : directory_.members()) {
    if (created_.contains(id)) continue;
    members.push_back(id);
    sizes.push_back(static_cast<std::int64_t>(directory_.count(id)));
    if (*directory_.holders(id).begin() != world_.rank()) continue;
    if (checkpoints_.keep(member_name(id))) continue;
    writes.push_back({.run = [this, id](Worker&) {
      Snapshot member;
      member.put("weights", *store_.get(id));
      checkpoints_.put(member_name(id), member);
    }});
  }
  for (const auto& [job, paused] : own_jobs_) {
    if (paused.begun()) writes.push_back({.run = [own = &paused](Worker&) { own->save(); }});
  }
  workers_.run(writes);
  if (world_.rank() != 0) return;

  Snapshot state;
  state.put_integer("trainings", trainings_);
  state.put_lines("members", members);
  state.put("member_sizes", std::move(sizes));
  scores_.save(state);
  put_ended_jobs(state, trained_);
  checkpoints_.put(kFederation, state);
}

void MemberTrainer::restore_state() {
  phases_.enter("resume");
  world_.together([&] {
    const Snapshot state = checkpoints_.load(kFederation);
    trainings_ = state.integer("trainings");
    trained_ = get_ended_jobs(state);
    scores_.restore(state);
    restore_members(state);
  });
}

/// They are dealt to the ranks, and move on from there when a job needs them.
void MemberTrainer::restore_members(const Snapshot& state) {
  Pieces<std::int64_t> sizes(state, "member_sizes");
  std::vector<Task> reads;
  int dealt = 0;
  for (const MemberId& id : state.lines("members")) {
    const std::size_t size = sizes.next();
    const int rank = dealt++ % world_.size();
    directory_.add(id, size, rank);
    created_.erase(id);
    if (rank != world_.rank()) continue;
    reads.push_back({.run = [this, id, size](Worker&) {
      store_.put(id, checkpoints_.load(member_name(id)).get<float>("weights", size));
    }});
  }
  workers_.run(reads);
}

}  // namespace fedbench
