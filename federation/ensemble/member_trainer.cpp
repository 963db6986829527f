#include "federation/ensemble/member_trainer.hpp"

#include <algorithm>

#include "models/weights.hpp"

namespace fedbench {
namespace {

/// Arithmetic alone would underrate the depthwise and densely connected networks, whose time goes
/// into moving activations.
double cost_of_a_flop(const Graph& graph) {
  constexpr double kFlopsPerActivation = 64;
  double cost = graph.forward_flops();
  for (const Node& node : graph.nodes) {
    cost += kFlopsPerActivation * static_cast<double>(node.shape.size());
  }
  return cost / graph.forward_flops();
}

std::vector<const NetworkPlan*> networks_of(const EnsemblePlan& plan) {
  std::vector<const NetworkPlan*> networks;
  networks.reserve(plan.models.size());
  for (const FederatedModel& model : plan.models) networks.push_back(&model);
  return networks;
}

}  // namespace

double EnsemblePlan::images_in(const Shards& some) const {
  double images = 0;
  for (const int shard : some) images += static_cast<double>(shards[shard].size());
  return images;
}

MemberTrainer::MemberTrainer(const EnsemblePlan& plan, std::size_t member_bytes, double most_jobs,
                             Executor& executor)
    : plan_(plan),
      executor_(executor),
      store_(member_bytes, executor.machine().scratch),
      directory_(executor.collectives(), store_),
      scores_(plan.dataset, plan.shards, executor),
      jobs_(plan.dataset, plan.shards, networks_of(plan), 0, most_jobs, executor) {
  for (const FederatedModel& model : plan.models)
    flop_costs_.push_back(cost_of_a_flop(model.graph));
}

double MemberTrainer::cost(const TrainingJob& job) const {
  return flop_costs_[job.start.model] * expected_work(job).flops;
}

ImageJob MemberTrainer::job_for(int model, JobCost placement, const Shards& shards) const {
  ImageJob job{{.placement = placement, .key = &graph(model)}, graph(model).input_size()};
  for (const int shard : shards) job.images.emplace_back(plan_.shards[shard]);
  return job;
}

std::vector<ImageJob> MemberTrainer::jobs_at_holders(const Ensemble& ensemble) const {
  std::vector<double> load(executor_.ranks());
  std::vector<ImageJob> jobs;
  for (const auto& [member, weight] : ensemble) {
    const int rank =
        std::ranges::min(directory_.holders(member.id), {}, [&](int held) { return load[held]; });
    jobs.push_back(
        job_for(member.model, {kServer, static_cast<double>(graph(member.model).size), rank}));
    load[rank] += jobs.back().placement.cost;
  }
  return jobs;
}

void MemberTrainer::cache(Outcome& outcome) {
  for (std::size_t i = 0; i < outcome.shards.size(); ++i) {
    scores_.add(outcome.hash, outcome.shards[i], std::move(outcome.probabilities[i]));
  }
}

MemberId MemberTrainer::keep(int model, std::vector<float> weights) {
  MemberId id = member_id(plan_.models[model].spec.architecture, weights);
  store_.put(id, std::move(weights));
  return id;
}

std::vector<Member> MemberTrainer::create(const std::function<std::vector<float>(int)>& make) {
  std::vector<Member> members(plan_.models.size());
  std::vector<ImageJob> jobs;
  for (int model = 0; model < std::ssize(members); ++model) {
    const int rank = model % executor_.ranks();
    jobs.emplace_back(job_for(model, {kServer, static_cast<double>(graph(model).size), rank}))
        .define<MemberId>([&, model](Worker&) { return keep(model, make(model)); },
                          [&, model, rank](const MemberId& id) {
                            members[model] = {id, model};
                            directory_.add(id, graph(model).size, rank);
                            created_.insert(id);
                          });
  }
  jobs_.map("initialise", std::move(jobs), false);
  return members;
}

Network& MemberTrainer::load(const Member& member, Worker& worker) const {
  const FederatedModel& model = plan_.models[member.model];
  auto& network = worker.keep<Network>(&model.graph, worker.stream(), model.graph, model.training);
  network.set_weights(*store_.get(member.id));
  return network;
}

std::vector<std::string> MemberTrainer::save(const Ensemble& ensemble, const WeightStore& files) {
  std::vector<std::string> hashes(ensemble.size());
  std::vector<ImageJob> jobs = jobs_at_holders(ensemble);
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const auto store = [&, &member = ensemble[index].member](Worker&) {
      return files.put(to_safetensors(graph(member.model), *store_.get(member.id)));
    };
    jobs[index].define<std::string>(
        store, [&, index](std::string hash) { hashes[index] = std::move(hash); });
  }
  jobs_.map("save", std::move(jobs), false);
  return hashes;
}

void MemberTrainer::keep_only(std::span<const Ensemble> ensembles) {
  std::set<MemberId> wanted;
  for (const Ensemble& ensemble : ensembles) {
    for (const Voter& voter : ensemble) wanted.insert(voter.member.id);
  }
  directory_.keep_only(wanted);
  scores_.keep_only(wanted);
}

}  // namespace fedbench
