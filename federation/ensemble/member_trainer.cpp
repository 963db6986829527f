#include "federation/ensemble/member_trainer.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "models/weights.hpp"
#include "mpi/message.hpp"

namespace fedbench {
namespace {

/// Of a training step, for one image. Arithmetic alone would underrate the depthwise and densely
/// connected networks, whose time goes into moving activations.
double cost_of_image(const Graph& graph) {
  constexpr double kFlopsPerActivation = 64;
  double cost = graph.forward_flops();
  for (const Node& node : graph.nodes) {
    cost += kFlopsPerActivation * static_cast<double>(node.shape.size());
  }
  return cost;
}

}  // namespace

double job_cost(const EnsemblePlan& plan, const TrainingJob& job) {
  std::size_t images = 0;
  for (const int shard : job.train) images += plan.shards[shard].size();
  return cost_of_image(plan.models[job.start.model].graph) * plan.stopping.max_epochs *
         static_cast<double>(images);
}

int worker_count(const EnsemblePlan& plan, const Resources& resources, const DeviceInfo& device,
                 int ranks_on_device) {
  if (device.kind != DeviceKind::cuda) return jobs_on_cpu(resources.threads, plan.stream_options);
  std::size_t network_bytes = 0;
  std::set<std::size_t> sizes;
  for (const FederatedModel& model : plan.models) {
    network_bytes = std::max(
        network_bytes, Network::device_bytes(model.graph, model.training, plan.stream_options));
    sizes.insert(model.graph.input_size());
  }
  std::size_t image_bytes = 0;
  for (const SampleIndices& shard : plan.shards) {
    for (const std::size_t size : sizes) {
      image_bytes += shard.size() * size * size * plan.dataset.channels;
    }
  }
  return jobs_that_fit(device.memory_bytes / ranks_on_device, image_bytes, network_bytes,
                       resources.jobs_per_gpu);
}

MemberTrainer::MemberTrainer(const EnsemblePlan& plan, const Resources& resources,
                             const World& world, Device& device, PhaseLog& phases,
                             Checkpointer& checkpoints)
    : plan_(plan),
      world_(world),
      phases_(phases),
      checkpoints_(checkpoints),
      stream_(device.open_stream(plan.stream_options)),
      server_(choose_collectives(resources.collectives, world, device)),
      store_(resources.member_bytes, resources.scratch),
      directory_(world, *server_.collectives, store_),
      scores_(plan.dataset, plan.shards, *stream_),
      images_(plan.dataset),
      workers_(device, plan.stream_options,
               worker_count(plan, resources, device.info(), server_.ranks_on_device)) {}

std::string MemberTrainer::description() const {
  return describe_workers(world_.rank(), workers_.size(), server_.description);
}

std::vector<MemberTrainer::Assignment> MemberTrainer::assign(
    std::span<const TrainingJob> jobs) const {
  std::vector<JobCost> costs;
  costs.reserve(jobs.size());
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    costs.push_back({jobs[job].client, trained_.contains(job) ? 0 : cost(jobs[job])});
  }
  std::vector<Assignment> assigned;
  for (const int rank : place_jobs(costs, plan_.clients, world_.size())) {
    const std::size_t job = assigned.size();
    assigned.push_back(
        {trained_.contains(job) ? kEnded : rank, jobs[job].start.model, costs[job].cost});
  }
  return assigned;
}

std::vector<MemberTrainer::Assignment> MemberTrainer::assign_to_holders(
    const Ensemble& ensemble) const {
  std::vector<double> load(world_.size());
  std::vector<Assignment> assigned;
  for (const auto& [member, weight] : ensemble) {
    const int rank =
        std::ranges::min(directory_.holders(member.id), {}, [&](int held) { return load[held]; });
    assigned.push_back({rank, member.model, cost_of_image(graph(member.model))});
    load[rank] += assigned.back().cost;
  }
  return assigned;
}

void MemberTrainer::load(const ImageNeeds& needs) {
  phases_.enter("decode");
  world_.together([&] {
    for (const auto& [size, shards] : needs) {
      const SampleIndices samples = scores_.samples({shards.begin(), shards.end()});
      phases_.count(images_.load(size, samples, *stream_, workers_));
    }
    phases_.enter("wait");
  });
}

void MemberTrainer::run(const std::string& phase, std::vector<Assignment> jobs, const Work& work) {
  for (bool all_ended = false; !all_ended;) {
    std::vector<std::optional<Outcome>> own(jobs.size());
    std::vector<Task> tasks;
    for (std::size_t job = 0; job < jobs.size(); ++job) {
      if (jobs[job].rank != world_.rank()) continue;
      tasks.push_back({&graph(jobs[job].model), jobs[job].cost,
                       [&, job](Worker& worker) { own[job] = work.run(job, worker); },
                       work.begun(job)});
    }
    phases_.enter(phase);
    all_ended = checkpoints_.work([&] {
      workers_.run(tasks, work.pause);
      return std::ranges::count_if(own, &std::optional<Outcome>::has_value) == std::ssize(tasks);
    });
    share(jobs, own, work);
    if (!all_ended) checkpoints_.take();
  }
  phases_.enter("vote");
}

void MemberTrainer::share(std::span<Assignment> jobs, std::span<const std::optional<Outcome>> own,
                          const Work& work) {
  phases_.enter("gather");
  MessageWriter mine;
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    if (!own[job]) continue;
    const auto& [hash, epochs, seconds, shards, probabilities] = *own[job];
    mine.write(job, hash, epochs, seconds, shards, probabilities);
  }
  for (const std::string& message : server_.collectives->all_gather(mine.bytes())) {
    phases_.count(message.size());
    for (MessageReader reader(message); !reader.done();) {
      std::size_t job = 0;
      Outcome outcome;
      auto& [hash, epochs, seconds, shards, probabilities] = outcome;
      reader.read(job, hash, epochs, seconds, shards, probabilities);
      for (std::size_t i = 0; i < shards.size(); ++i) {
        scores_.add(hash, shards[i], std::move(probabilities[i]));
      }
      work.ended(job, outcome);
      jobs[job].rank = kEnded;
    }
  }
}

MemberId MemberTrainer::keep(int model, std::vector<float> weights) {
  MemberId id = member_id(plan_.models[model].spec.architecture, weights);
  store_.put(id, std::move(weights));
  return id;
}

std::vector<Member> MemberTrainer::create(const std::function<std::vector<float>(int)>& make) {
  std::vector<Assignment> jobs;
  jobs.reserve(plan_.models.size());
  for (int model = 0; model < std::ssize(plan_.models); ++model) {
    jobs.push_back({model % world_.size(), model, static_cast<double>(graph(model).size)});
  }
  std::vector<Member> members(jobs.size());
  run("initialise", jobs,
      {.run = [&](std::size_t job,
                  Worker&) { return Outcome{keep(jobs[job].model, make(jobs[job].model))}; },
       .ended =
           [&](std::size_t job, const Outcome& outcome) {
             members[job] = {outcome.hash, jobs[job].model};
             directory_.add(outcome.hash, graph(jobs[job].model).size, jobs[job].rank);
             created_.insert(outcome.hash);
           }});
  return members;
}

Network& MemberTrainer::load(const Member& member, Worker& worker) const {
  Network& network = worker.network(graph(member.model), plan_.models[member.model].training);
  network.set_weights(*store_.get(member.id));
  return network;
}

bool MemberTrainer::predict_each(Network& network, const Shards& shards,
                                 std::vector<std::vector<float>>& probabilities) const {
  const CachedImages& cached = images_.cached(network.graph().input_size());
  probabilities.resize(shards.size());
  for (std::size_t i = 0; i < shards.size(); ++i) {
    if (!network.predict(cached.images(), cached.rows_of(plan_.shards[shards[i]]), probabilities[i],
                         checkpoints_.pause())) {
      return false;
    }
  }
  return true;
}

void MemberTrainer::predict(const Ensemble& ensemble, const Shards& shards) {
  Ensemble unscored = ensemble;
  const auto missing = [&](const Voter& voter) { return scores_.missing(voter.member.id, shards); };
  std::erase_if(unscored, [&](const Voter& voter) { return missing(voter).empty(); });
  const std::vector<Assignment> jobs = assign_to_holders(unscored);
  ImageNeeds needs;
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    if (jobs[job].rank != world_.rank()) continue;
    const Shards wanted = missing(unscored[job]);
    needs[graph(jobs[job].model).input_size()].insert(wanted.begin(), wanted.end());
  }
  load(needs);
  // What a paused job has scored is in no checkpoint: after a resume it starts again.
  std::vector<Outcome> so_far(jobs.size());
  const auto score = [&](std::size_t job, Worker& worker) -> std::optional<Outcome> {
    const Member& member = unscored[job].member;
    Outcome& outcome = so_far[job];
    outcome.hash = member.id;
    outcome.shards = missing(unscored[job]);
    if (!predict_each(load(member, worker), outcome.shards, outcome.probabilities)) return {};
    return std::move(outcome);
  };
  run("predict", jobs,
      {.run = score,
       .begun = [&](std::size_t job) { return !so_far[job].hash.empty(); },
       .pause = checkpoints_.pause()});
}

std::vector<std::string> MemberTrainer::save(const Ensemble& ensemble, const WeightStore& files) {
  const auto store = [&](std::size_t job, Worker&) {
    const Member& member = ensemble[job].member;
    return Outcome{files.put(to_safetensors(graph(member.model), *store_.get(member.id)))};
  };
  std::vector<std::string> hashes(ensemble.size());
  run("save", assign_to_holders(ensemble),
      {store, [&](std::size_t job, const Outcome& outcome) { hashes[job] = outcome.hash; }});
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
