#include "federation/streaming_fedavg.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <limits>
#include <mutex>
#include <utility>

#include "mpi/exact_average.hpp"

namespace fedbench {
namespace {

enum : std::uint8_t { kClients, kExamples, kSteps, kFaults, kCounts };
constexpr const char* kStreaming = "streaming";

}  // namespace

StreamingFedAvg::StreamingFedAvg(StreamingPlan plan, const Place& place)
    : plan_(std::move(plan)),
      place_(place),
      total_examples_(plan_.federations.size()),
      last_round_(plan_.federations.size()),
      fraction_bits_(kWeightFractionBits),
      stream_(place.device.open_stream()),
      features_(to_device(*stream_, plan_.features)),
      models_(place.device.allocate(plan_.federations.size() * plan_.start.size_bytes())),
      tally_(plan_.federations.size() * (plan_.start.size() + kCounts)) {
  const auto count = static_cast<int>(plan_.federations.size());
  for (int index = 0; index < count; ++index) {
    stream_->upload(weights_of(index), plan_.start.data(), plan_.start.size_bytes());
    if (!plan_.privacy.enabled()) continue;
    const StreamedFederation& federation = plan_.federations[index];
    privacy_.emplace_back(plan_.privacy, federation.source->clients(), federation.privacy_key);
    fraction_bits_ = std::min(fraction_bits_, privacy_.back().fraction_bits());
  }
  stream_->synchronise();
  take_census();

  ChunkLimits limits = place_.limits;
  limits.clients = std::min(limits.clients, new_dealer()->total() + 1);
  limits.examples = std::min(limits.examples, own_examples_ + 1);
  for (int worker = 0; worker < limits.workers; ++worker) {
    trainers_.emplace_back(place_.device,
                           ChunkTrainer::Setup{.shape = plan_.shape,
                                               .schedule = plan_.schedule,
                                               .features = features_.as<float>(),
                                               .models = models_.as<float>(),
                                               .model_count = count,
                                               .clip = plan_.privacy.clip,
                                               .fraction_bits = fraction_bits_,
                                               .limits = limits,
                                               .longest_client = own_longest_client_});
  }
  if (place_.checkpoints.resumes()) place_.world.together([&] { restore_state(); });
}

std::unique_ptr<ClientDealer> StreamingFedAvg::new_dealer() const {
  std::vector<std::int64_t> clients;
  clients.reserve(plan_.federations.size());
  for (const StreamedFederation& one : plan_.federations) clients.push_back(one.source->clients());
  return std::make_unique<ClientDealer>(clients, training_order(), place_.world);
}

void StreamingFedAvg::save_state() const {
  std::vector<DealtClients> dealt = dealt_before_;
  std::vector<std::int64_t> tally = tally_;
  if (dealer_) {
    dealt.push_back(dealer_->dealt());
    place_.world.sum(tally);
  }
  if (place_.world.rank() != 0) return;
  Snapshot state;
  state.put_integer("rounds", rounds_done_);
  state.put("weights", to_host(*stream_, models_.as<float>(), models_.bytes() / sizeof(float)));
  std::vector<std::int32_t> diverged(last_round_.size());
  std::ranges::transform(last_round_, diverged.begin(), &StreamedRound::diverged);
  state.put("diverged", std::move(diverged));
  state.put("tally", std::move(tally));
  std::vector<std::int64_t> ranks;
  for (DealtClients& clients : dealt) {
    state.put(fmt::format("dealt/{}", ranks.size()), std::move(clients.bounds));
    ranks.push_back(clients.ranks);
  }
  state.put("dealt/ranks", std::move(ranks));
  place_.checkpoints.put(kStreaming, state);
}

void StreamingFedAvg::restore_state() {
  place_.phases.enter("resume");
  const Snapshot state = place_.checkpoints.load(kStreaming);
  const std::size_t count = plan_.federations.size();
  rounds_done_ = static_cast<int>(state.integer("rounds"));
  stream_->upload(models_.as(), state.get<float>("weights", count * plan_.start.size()).data(),
                  models_.bytes());
  stream_->synchronise();
  Pieces<std::int32_t> diverged(state, "diverged");
  for (StreamedRound& federation : last_round_) federation.diverged = diverged.next() != 0;
  if (place_.world.rank() == 0) tally_ = state.get<std::int64_t>("tally", tally_.size());
  for (const std::int64_t ranks : state.get<std::int64_t>("dealt/ranks")) {
    const std::string name = fmt::format("dealt/{}", dealt_before_.size());
    dealt_before_.push_back({ranks, state.get<std::int64_t>(name, count * ranks)});
  }
}

float* StreamingFedAvg::weights_of(int federation) const {
  return models_.as<float>() + federation * plan_.start.size();
}

void StreamingFedAvg::on_each_worker(const std::function<void(int)>& work) const {
  std::vector<std::future<void>> others;
  for (int worker = 1; worker < place_.limits.workers; ++worker) {
    others.push_back(std::async(std::launch::async, work, worker));
  }
  work(0);
  for (std::future<void>& other : others) other.get();
}

std::vector<int> StreamingFedAvg::training_order() const {
  std::vector<int> order;
  for (int federation = 0; federation < std::ssize(last_round_); ++federation) {
    if (!last_round_[federation].diverged) order.push_back(federation);
  }
  std::ranges::stable_sort(order, std::greater{}, [this](int federation) {
    return total_examples_[federation] / plan_.federations[federation].source->clients();
  });
  return order;
}

void StreamingFedAvg::take_census() {
  place_.phases.enter("count");
  const std::unique_ptr<ClientDealer> dealer = new_dealer();
  std::mutex mutex;
  on_each_worker([&](int /*worker*/) {
    std::vector<std::int64_t> totals(total_examples_.size());
    std::int64_t longest = 0;
    while (const auto card = dealer->next()) {
      const std::int64_t examples =
          plan_.federations[card->federation].source->count_examples(card->client);
      totals[card->federation] += examples;
      longest = std::max(longest, examples);
    }
    const std::lock_guard lock(mutex);
    own_longest_client_ = std::max(own_longest_client_, longest);
    for (std::size_t federation = 0; federation < totals.size(); ++federation) {
      total_examples_[federation] += totals[federation];
      own_examples_ += totals[federation];
    }
  });
  place_.phases.enter("wait");
  place_.world.sum(total_examples_);
}

double StreamingFedAvg::examples_per_round() const {
  return static_cast<double>(own_examples_) * plan_.privacy.sampling_rate;
}

std::vector<StreamedRound> StreamingFedAvg::train_dealt_clients(
    ChunkTrainer& trainer, const std::function<void(double)>& advance) const {
  std::vector<StreamedRound> done(plan_.federations.size());
  std::vector<std::int32_t> examples;
  const int round = rounds_done_ + 1;
  const Pause pause = place_.checkpoints.pause();
  while (const auto card = dealer_->next()) {
    const auto [index, client] = *card;
    const auto had_it = [&](const DealtClients& dealt) { return dealt.has(index, client); };
    if (std::ranges::any_of(dealt_before_, had_it)) continue;
    if (!privacy_.empty() && !privacy_[index].samples(round, client)) continue;
    const StreamedFederation& federation = plan_.federations[index];
    examples.clear();
    federation.source->append_examples(client, examples);
    const std::int64_t count = std::ssize(examples);
    if (count == 0) continue;
    const double share =
        privacy_.empty() ? static_cast<double>(count) / static_cast<double>(total_examples_[index])
                         : privacy_[index].share(count);
    ++done[index].clients;
    done[index].examples += count;
    done[index].steps +=
        divide_up<std::int64_t>(count, plan_.schedule.batch) * plan_.schedule.epochs;
    const RandomKey key = federation.training_key.with(round).with(client);
    if (const std::int64_t trained = trainer.add(index, examples, key, share); trained > 0) {
      advance(static_cast<double>(trained));
      if (pause.wanted()) break;
    }
  }
  advance(static_cast<double>(trainer.train()));
  return done;
}

std::span<std::int64_t> StreamingFedAvg::counts(int kind) {
  const std::size_t count = plan_.federations.size();
  return std::span(tally_).subspan(count * (plan_.start.size() + kind), count);
}

bool StreamingFedAvg::train_clients(const std::function<void(double)>& advance) {
  const std::size_t count = plan_.federations.size();
  std::mutex mutex;
  on_each_worker([&](int worker) {
    const auto done = train_dealt_clients(trainers_[worker], advance);
    const std::lock_guard lock(mutex);
    trainers_[worker].hand_over(std::span(tally_).first(count * plan_.start.size()),
                                counts(kFaults));
    for (std::size_t index = 0; index < count; ++index) {
      counts(kClients)[index] += done[index].clients;
      counts(kExamples)[index] += done[index].examples;
      counts(kSteps)[index] += done[index].steps;
      place_.phases.add({done[index].examples * plan_.schedule.epochs, done[index].clients});
    }
  });
  return dealer_->exhausted();
}

void StreamingFedAvg::run_round(const std::function<void(double)>& advance) {
  dealer_ = new_dealer();
  for (;;) {
    place_.phases.enter("train");
    if (place_.checkpoints.work([&] { return train_clients(advance); })) break;
    place_.checkpoints.take();
  }

  place_.phases.enter("average");
  const Buffer sums = to_device<std::int64_t>(*stream_, tally_);
  place_.phases.count(sums.bytes());
  stream_->synchronise();
  place_.collectives.sum(sums.as<std::int64_t>(), tally_.size());
  const std::span<std::int64_t> clients = counts(kClients);
  stream_->download(clients.data(), sums.as<std::int64_t>() + (clients.data() - tally_.data()),
                    kCounts * clients.size_bytes());
  for (std::size_t index = 0; index < clients.size(); ++index) {
    last_round_[index] = {.clients = clients[index],
                          .examples = counts(kExamples)[index],
                          .steps = counts(kSteps)[index],
                          .diverged = last_round_[index].diverged || counts(kFaults)[index] > 0};
  }
  ++rounds_done_;
  apply_sums(sums.as<std::int64_t>());
  dealer_.reset();
  dealt_before_.clear();
  std::ranges::fill(tally_, 0);
}

/// Every rank draws the same noise, and so keeps the same models.
void StreamingFedAvg::apply_sums(std::int64_t* sums) {
  const std::int64_t size = plan_.shape.size();
  const std::int64_t parameters = plan_.shape.parameters();
  for (int index = 0; index < std::ssize(privacy_); ++index) {
    std::int64_t* sum = sums + index * size;
    stream_->run(op::AddNoise{.count = size,
                              .key = privacy_[index].noise_key(rounds_done_),
                              .first = 0,
                              .deviation = privacy_[index].noise_deviation(),
                              .fraction_bits = fraction_bits_,
                              .sum = sum});
    stream_->fill(sum + parameters, 0, (size - parameters) * sizeof(std::int64_t));
  }
  stream_->run(op::ApplyUpdate{.count = size * std::ssize(plan_.federations),
                               .sum = sums,
                               .base = models_.as<float>(),
                               .fraction_bits = fraction_bits_,
                               .weights = models_.as<float>()});
  stream_->synchronise();
}

std::vector<float> StreamingFedAvg::predict(int federation) const {
  const auto rows = static_cast<int>(plan_.features.size() / plan_.shape.widths[0]);
  if (last_round_[federation].diverged) {
    return std::vector(rows, std::numeric_limits<float>::quiet_NaN());
  }
  const MlpQuery query{.model = federation, .count = rows, .first_row = 0, .first_result = 0};
  const Buffer queries = to_device(*stream_, std::span(&query, 1));
  const Buffer probabilities = place_.device.allocate(rows * sizeof(float));
  stream_->run(op::PredictMlps{.shape = plan_.shape,
                               .query_count = 1,
                               .row_count = rows,
                               .queries = queries.as<MlpQuery>(),
                               .features = features_.as<float>(),
                               .models = models_.as<float>(),
                               .probabilities = probabilities.as<float>()});
  return to_host(*stream_, probabilities.as<float>(), rows);
}

std::vector<float> StreamingFedAvg::model(int federation) const {
  return to_host(*stream_, weights_of(federation), plan_.start.size());
}

}  // namespace fedbench
