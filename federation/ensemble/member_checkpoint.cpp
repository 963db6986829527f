// The members, their predictions and the jobs under way, in a checkpoint.
#include <fmt/format.h>

#include "federation/ensemble/member_trainer.hpp"

namespace fedbench {
namespace {

constexpr const char* kFederation = "federation";

std::string member_name(const MemberId& id) { return "member/" + id; }

/// The arrays NAME/0, NAME/1 and so on.
void list_fields(Archive& archive, std::string_view name, std::vector<std::vector<float>>& lists) {
  for (std::size_t i = 0;; ++i) {
    const std::string array = fmt::format("{}/{}", name, i);
    if (archive.restoring() && archive.has(array)) lists.emplace_back();
    if (i == lists.size()) return;
    archive.array(array, lists[i]);
  }
}

}  // namespace

void MemberTrainer::JobProgress::fields(Archive& archive, Network& network) {
  training.fields(archive, network);
  list_fields(archive, "latest", latest);
  list_fields(archive, "best", best);
}

void MemberTrainer::state_fields(Archive& archive,
                                 std::vector<std::pair<MemberId, std::size_t>>& members) {
  archive.int64("trainings", trainings_);
  archive.size_as("members", members);
  for (auto& [id, size] : members) {
    archive.line("members", id);
    archive.int64("member_sizes", size);
  }
  scores_.fields(archive);
  std::vector<std::int64_t> ended;
  ended.reserve(trained_.size());
  for (const auto& [job, trained] : trained_) ended.push_back(static_cast<std::int64_t>(job));
  archive.array("jobs/number", ended);
  for (const std::int64_t job : ended) {
    archive.int64("jobs/epochs", trained_[job].epochs);
    archive.int64("jobs/rank", trained_[job].rank);
    archive.real("jobs/seconds", trained_[job].seconds);
    ensemble_fields(archive, "jobs/model", trained_[job].model);
  }
}

void MemberTrainer::save_state() {
  Checkpointer& checkpoints = executor_.checkpoints();
  std::vector<Task> writes;
  std::vector<std::pair<MemberId, std::size_t>> members;
  for (const MemberId& id : directory_.members()) {
    if (created_.contains(id)) continue;
    members.emplace_back(id, directory_.count(id));
    if (*directory_.holders(id).begin() != executor_.rank() || checkpoints.keep(member_name(id)))
      continue;
    writes.push_back({.run = [&, id](Worker&) {
      std::vector<float> weights = *store_.get(id);
      checkpoints.put(member_name(id),
                      [&](Archive& archive) { archive.array("weights", weights); });
    }});
  }
  for (const auto& [job, paused] : own_jobs_) {
    if (paused.begun()) writes.push_back({.run = [own = &paused](Worker&) { own->save(); }});
  }
  executor_.workers().run(writes);
  if (executor_.rank() != 0) return;
  checkpoints.put(kFederation, [&](Archive& archive) { state_fields(archive, members); });
}

/// Member i goes to rank i % ranks, and moves on from there when a job needs it.
void MemberTrainer::restore_state() {
  const Checkpointer& checkpoints = executor_.checkpoints();
  executor_.phases().enter("resume");
  executor_.together([&] {
    std::vector<std::pair<MemberId, std::size_t>> members;
    checkpoints.load(kFederation, [&](Archive& archive) { state_fields(archive, members); });
    std::vector<Task> reads;
    for (int index = 0; const auto& member : members) {
      const int rank = index++ % executor_.ranks();
      directory_.add(member.first, member.second, rank);
      created_.erase(member.first);
      if (rank != executor_.rank()) continue;
      reads.push_back({.run = [&](Worker&) {
        std::vector<float> weights;
        checkpoints.load(member_name(member.first), [&](Archive& archive) {
          archive.values("weights", weights, member.second);
        });
        store_.put(member.first, std::move(weights));
      }});
    }
    executor_.workers().run(reads);
  });
}

}  // namespace fedbench
