// Blanchard et al., "Machine learning with adversaries: Byzantine tolerant gradient descent": keep
// the model that lies closest to its neighbours, or the weighted mean of several such.
#include <algorithm>
#include <numeric>

#include "federation/strategies/strategy.hpp"

namespace fedbench {
namespace {

class Krum final : public Strategy {
 public:
  explicit Krum(const Hyperparameters& given)
      : tolerated_(static_cast<int>(given.at("tolerated"))),
        keep_(static_cast<int>(given.at("keep"))) {}

  StrategyNeeds declare(const WeightLayout& /*layout*/) override {
    return {.every_model = true,
            .fewest_clients = std::max(tolerated_ + 1, keep_),
            .server_only = true};
  }

  void aggregate(ServerContext& server) const override {
    const auto clients = static_cast<int>(server.reports().size());
    const int neighbours = std::min(std::max(1, clients - tolerated_ - 2), clients - 1);
    std::vector<double> distances = server.squared_distances();
    std::vector<std::pair<double, int>> scores;  // A tie goes to the lower client.
    for (int client = 0; client < clients; ++client) {
      const auto own = distances.begin() + client * clients;
      std::sort(own, own + clients);  // The first is then its distance to itself.
      scores.emplace_back(std::accumulate(own + 1, own + 1 + neighbours, 0.0), client);
    }
    std::ranges::sort(scores);

    std::vector<double> weights(clients);
    for (const auto& [score, client] : std::span(scores).first(std::min(keep_, clients))) {
      weights[client] = static_cast<double>(server.reports()[client].examples);
    }
    server.average_with(weights);
  }

 private:
  int tolerated_;  ///< The faulty clients to allow for.
  int keep_;
};

const Registry<Method> kKrum(
    {"krum",
     "The model closest to the others",
     {Setting("tolerated", "0", "The faulty clients to allow for.").whole(0, op::kMaxDistances),
      Setting("keep", "1", "The closest models to average.").whole(1, op::kMaxDistances)},
     make_strategy<Krum>});

}  // namespace
}  // namespace fedbench
