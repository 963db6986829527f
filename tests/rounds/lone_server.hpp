// A server with no training behind it: its caller says what each client sends.
#pragma once

#include <functional>
#include <vector>

#include "federation/rounds/server.hpp"

namespace fedbench {

/// Client i is on rank i modulo the ranks.
class LoneServer {
 public:
  using Model = std::vector<float>;

  LoneServer(const Graph& graph, Strategy& strategy, const Model& start, const World& world,
             Device& device)
      : world_(world),
        stream_(device.open_stream()),
        ranks_(choose_collectives("auto", world, device)),
        tools_(*stream_, *ranks_.collectives, 1, Reduction::exact),
        needs_(strategy.declare(WeightLayout(graph))),
        global_(to_device<float>(*stream_, start)),
        server_({graph, strategy, needs_, {global_.as<float>(), graph.size}, 1}, tools_) {}

  /// A client with no images is absent. Returns false if the model has diverged.
  bool round(std::span<const float> images, const std::function<Model(int client)>& model_of) {
    std::vector<ClientTraining> reports;
    std::vector<Sender> senders;
    for (int client = 0; client < std::ssize(images); ++client) {
      if (images[client] == 0) continue;
      reports.push_back({client, static_cast<std::int64_t>(images[client])});
      senders.push_back({reports.back().images, client % world_.size()});
    }
    server_.open_round(++round_, senders);
    bool summed = true;
    for (std::size_t i = 0; i < senders.size(); ++i) {
      if (senders[i].rank != world_.rank()) continue;
      const Model model = model_of(reports[i].client);
      const Buffer sent = to_device<float>(*stream_, model);
      summed &=
          server_.receive(i, {sent.as<float>(), std::ssize(model)}, {}, *stream_, tools_.norm);
    }
    return ranks_.collectives->all_agree(summed) && server_.close_round(reports);
  }

  [[nodiscard]] Model global() const {
    return to_host(*stream_, global_.as<float>(), global_.bytes() / sizeof(float));
  }

 private:
  const World& world_;
  std::unique_ptr<Stream> stream_;
  ChosenCollectives ranks_;
  ServerTools tools_;
  StrategyNeeds needs_;
  Buffer global_;
  Server server_;
  int round_ = 0;
};

}  // namespace fedbench
