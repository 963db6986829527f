// Li et al., "FedBN: federated learning on non-IID features via local batch normalization": a
// client keeps its norm layers. The global model has their weighted mean, which is evaluated on
// the external test set, and starts a client that has not trained yet.
#include "federation/strategies/strategy.hpp"

namespace fedbench {
namespace {

class FedBn final : public Strategy {
 public:
  StrategyNeeds declare(const WeightLayout& layout) override {
    const auto in_norm_layer = [](const Parameter& tensor) {
      return tensor.role() != Role::weight;
    };
    std::int64_t count = 0;
    for (const FlatRange& range : layout.ranges(in_norm_layer)) {
      parts_.push_back({range, {count, range.count}});
      count += range.count;
    }
    const std::int64_t withheld = layout.values(in_norm_layer);
    return {.client_state = {{"norm_layers", count}},
            .personal_models = true,
            .extra_to_server = -withheld,
            .extra_to_client = -withheld,
            .obstacle = withheld > 0 ? "" : "the model has no norm layers for a client to keep"};
  }

  void personalise(ClientContext& client) const override {
    for (const auto& [in_model, in_state] : parts_) {
      client.ops.copy(client.weights.part(in_model), client.state[0].part(in_state));
    }
  }

  void after_training(ClientContext& client) const override {
    for (const auto& [in_model, in_state] : parts_) {
      client.ops.copy(client.state[0].part(in_state), client.weights.part(in_model));
    }
  }

 private:
  struct KeptPart {
    FlatRange in_model;
    FlatRange in_state;
  };
  std::vector<KeptPart> parts_;
};

const Registry<Method> kFedBn(
    {"fedbn", "Clients keep their norm layers", {}, make_strategy<FedBn>});

}  // namespace
}  // namespace fedbench
