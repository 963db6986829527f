#include "suites/micro/aggregation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "core/error.hpp"
#include "mpi/exact_average.hpp"
#include "suites/micro/collective.hpp"

namespace fedbench::micro {
namespace {

constexpr int kClients = 8;
constexpr ServerStep kYogi{ServerRule::yogi, 0.01F, 0.9, 0.99, 1e-3F};
/// A model's values repeat with this period: 8 times a prime, so no kernel's block size divides it.
constexpr std::int64_t kPeriod = 8 * std::int64_t{8191};

double share_of(int client) { return 2.0 * (client + 1) / (kClients * (kClients + 1)); }

/// Adds uniform noise in [-spread / 2, spread / 2) to each value.
std::vector<float> scattered(std::vector<float> centres, float spread, RandomKey key) {
  for (std::size_t at = 0; at < centres.size(); ++at)
    centres[at] += spread * (key.uniform(at) - 0.5F);
  return centres;
}

class Server {
 public:
  Server(const Aggregation& work, Collectives& collectives, Stream& stream)
      : work_(work), stream_(stream), averager_(stream, collectives), global_(repeated(start_)) {
    for (int client = 0; client < kClients; ++client) {
      const auto model = scattered(start_, 0.02F, RandomKey{}.with("client").with(client));
      for (std::int64_t at = 0; at < kPeriod; ++at)
        update_[at] += share_of(client) * (double{model[at]} - start_[at]);
      if (client % collectives.ranks() != collectives.rank()) continue;
      models_.push_back(repeated(model));
      contributions_.push_back({models_.back().as<float>(), share_of(client)});
    }
    for (int moment = 0; moment < moments_of(work.rule); ++moment)
      moments_.at(moment) = zeros(work.count * sizeof(float));
    if (work.streamed) sum_ = zeros(work.count * sizeof(std::int64_t));
  }

  void step() {
    auto* global = global_.as<float>();
    Average average{.encoding = {global, work_.count, work_.count},
                    .start = global,
                    .result = global,
                    .step = work_.rule == ServerRule::yogi ? kYogi : ServerStep{},
                    .moments = {moments_[0].as<float>(), moments_[1].as<float>()}};
    if (work_.streamed) {
      stream_.fill(sum_.as(), 0, sum_.bytes());
      average.folded = sum_.as<std::int64_t>();
      for (const Contribution& client : contributions_)
        fold_updates(average.encoding, {&client, 1}, average.folded, refused_.as<std::int32_t>(),
                     stream_);
    } else {
      average.contributions = contributions_;
    }
    if (!averager_.average(average)) throw CheckFailed("finite updates were marked as diverged");
  }

  /// Whether every weight is where the rule's formula puts it after one step.
  [[nodiscard]] bool took_one_step() const {
    constexpr double kTolerance = 1e-7;  // An update is about 1e-3.
    std::vector<double> wanted(kPeriod);
    std::ranges::transform(start_, update_, wanted.begin(), [this](double start, double update) {
      if (work_.rule == ServerRule::average) return start + update;
      return start + kYogi.eta * (1 - kYogi.beta1) * update /
                         (std::sqrt(1 - kYogi.beta2) * std::abs(update) + kYogi.tau);
    });
    const auto near = [](double got, double exact) { return std::abs(got - exact) < kTolerance; };
    for (std::int64_t first = 0; first < work_.count; first += kPeriod) {
      const std::vector<float> got =
          to_host(stream_, global_.as<float>() + first, std::min(kPeriod, work_.count - first));
      if (!std::equal(got.begin(), got.end(), wanted.begin(), near)) return false;
    }
    return true;
  }

  /// A lower bound on the cost: each model read once, and the weights and moments updated.
  [[nodiscard]] Cost cost() const {
    const auto count = static_cast<double>(work_.count);
    const auto clients = static_cast<double>(models_.size());
    const int moments = moments_of(work_.rule);
    return {count * (3 * clients + 2 + 5 * moments),
            count * (clients + 2 + 2 * moments) * sizeof(float)};
  }

 private:
  [[nodiscard]] Buffer zeros(std::size_t bytes) const {
    Buffer buffer = stream_.device().allocate(bytes);
    stream_.fill(buffer.as(), 0, bytes);
    return buffer;
  }

  [[nodiscard]] Buffer repeated(const std::vector<float>& period) const {
    Buffer buffer = stream_.device().allocate(work_.count * sizeof(float));
    for (std::int64_t first = 0; first < work_.count; first += kPeriod) {
      stream_.upload(buffer.as<float>() + first, period.data(),
                     std::min(kPeriod, work_.count - first) * sizeof(float));
    }
    return buffer;
  }

  Aggregation work_;
  Stream& stream_;
  ExactAverager averager_;
  std::vector<float> start_ = scattered(std::vector<float>(kPeriod), 1, RandomKey{}.with("start"));
  std::vector<double> update_ = std::vector<double>(kPeriod);  ///< The mean over all clients.
  Buffer global_;
  Buffer refused_ = zeros(sizeof(std::int32_t));
  Buffer sum_;
  std::array<Buffer, 2> moments_;
  std::vector<Buffer> models_;
  std::vector<Contribution> contributions_;
};

}  // namespace

std::string Aggregation::name() const {
  return fmt::format("{}/{}/{}x{}", rule == ServerRule::yogi ? "fedyogi" : "fedavg",
                     streamed ? "streamed" : "held", kClients, count);
}

std::size_t Aggregation::bytes() const {
  return count * ((kClients + 1 + moments_of(rule)) * sizeof(float) + sizeof(std::int64_t));
}

std::vector<Aggregation> aggregations() {
  std::vector<Aggregation> all;
  for (const std::int64_t count : {250'000, 25'000'000}) {
    for (const ServerRule rule : {ServerRule::average, ServerRule::yogi}) {
      for (const bool streamed : {false, true}) all.push_back({rule, streamed, count});
    }
  }
  return all;
}

Workload aggregate(const Aggregation& aggregation, Collectives& collectives, Stream& stream) {
  const auto server = std::make_shared<Server>(aggregation, collectives, stream);
  const auto once = [server] { server->step(); };
  once();
  if (!collectives.all_agree(server->took_one_step()))
    throw CheckFailed("a rank's weights differ from the rule's formula");
  return on_wall_clock(once, server->cost());
}

}  // namespace fedbench::micro
