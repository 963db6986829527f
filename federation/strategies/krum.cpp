// Blanchard et al., "Machine learning with adversaries: Byzantine tolerant gradient descent": keep
// the model that lies closest to its neighbours, or the weighted mean of several such.
#include <algorithm>
#include <numeric>
#include <utility>

#include "federation/strategies/strategies.hpp"

namespace fedbench {
namespace {

class Krum final : public Strategy {
 public:
  Krum(int tolerated, int keep) : tolerated_(tolerated), keep_(keep) {}

  StrategyNeeds declare(const WeightLayout& /*layout*/) override {
    return {.every_model = true, .fewest_clients = std::max(tolerated_ + 1, keep_)};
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
      weights[client] = static_cast<double>(server.reports()[client].images);
    }
    server.average_with(weights);
  }

 private:
  int tolerated_;  ///< The faulty clients to allow for.
  int keep_;
};

}  // namespace

std::unique_ptr<Strategy> make_krum(const Hyperparameters& given) {
  return std::make_unique<Krum>(whole_hyperparameter(given, "tolerated", 0, op::kMaxDistances),
                                whole_hyperparameter(given, "keep", 1, op::kMaxDistances));
}

}  // namespace fedbench
