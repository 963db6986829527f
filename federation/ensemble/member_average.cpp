// The federation's averaging of members, with one exact all-reduce for each model.
#include <utility>

#include "federation/ensemble/member_trainer.hpp"
#include "mpi/exact_average.hpp"

namespace fedbench {

Ensemble MemberTrainer::average(const Ensemble& ensemble) {
  phases_.enter("average");
  std::map<int, Ensemble> members_of_model;
  for (const Voter& voter : ensemble) members_of_model[voter.member.model].push_back(voter);

  Ensemble averaged;
  for (const auto& [model, members] : members_of_model) {
    if (members.size() == 1) {
      averaged.push_back(members.front());
      continue;
    }
    double total_weight = 0;
    for (const Voter& voter : members) total_weight += voter.weight;
    std::vector<float> weights = average_weights(members, total_weight);
    if (weights.empty()) return {};
    const MemberId id = keep(model, std::move(weights));
    for (int rank = 0; rank < world_.size(); ++rank) directory_.add(id, graph(model).size, rank);
    averaged.push_back({{id, model}, total_weight});
  }
  return averaged;
}

/// Members need not share an ancestor that is still held, so the update is taken from zero. They go
/// through the device one at a time, since a rank may hold thousands.
std::vector<float> MemberTrainer::average_weights(const Ensemble& members, double total_weight) {
  const Graph& model = graph(members.front().member.model);
  const Encoding encoding{nullptr, model.size, model.trainable_end};
  Device& device = stream_->device();
  const Buffer weights = device.allocate(model.size * sizeof(float));
  const Buffer sum = device.allocate(model.size * sizeof(std::int64_t));
  const Buffer refused = device.allocate(sizeof(std::int32_t));
  for (const Buffer& zeros : {sum, refused}) stream_->fill(zeros.as(), 0, zeros.bytes());

  const std::vector<Assignment> assigned = assign_to_holders(members);
  for (std::size_t i = 0; i < members.size(); ++i) {
    if (assigned[i].rank != world_.rank()) continue;
    stream_->upload(weights.as(), store_.get(members[i].member.id)->data(), weights.bytes());
    const Contribution member{weights.as<float>(), members[i].weight / total_weight};
    fold_updates(encoding, {&member, 1}, sum.as<std::int64_t>(), refused.as<std::int32_t>(),
                 *stream_);
  }
  const bool summed = to_host(*stream_, refused.as<std::int32_t>(), 1).front() == 0;
  if (!server_.collectives->all_agree(summed)) return {};

  phases_.count(sum.bytes());
  const Average average{.encoding = encoding,
                        .start = nullptr,
                        .result = weights.as<float>(),
                        .folded = sum.as<std::int64_t>()};
  if (!ExactAverager(*stream_, *server_.collectives).average(average)) return {};
  return to_host(*stream_, weights.as<float>(), model.size);
}

}  // namespace fedbench
