// What FedBN and FedPer share: a client keeps some of its tensors. The global model has their
// weighted mean, which is evaluated on the external test set, and starts a client that has not
// trained yet.
#pragma once

#include "federation/strategies/strategy.hpp"

namespace fedbench {

class KeptLayers : public Strategy {
 public:
  void personalise(ClientContext& client) const final {
    for (const auto& [in_model, in_state] : parts_)
      client.ops.copy(client.weights.part(in_model), client.state[0].part(in_state));
  }

  void after_training(ClientContext& client) const final {
    for (const auto& [in_model, in_state] : parts_)
      client.ops.copy(client.state[0].part(in_state), client.weights.part(in_model));
  }

 protected:
  /// For `declare`. `name` is that of the clients' state.
  StrategyNeeds keep(const char* name, const WeightLayout& layout,
                     const WeightLayout::Choice& is_kept) {
    std::int64_t count = 0;
    for (const FlatRange& range : layout.ranges(is_kept)) {
      parts_.push_back({range, {count, range.count}});
      count += range.count;
    }
    const std::int64_t withheld = layout.values(is_kept);
    return {.client_state = {{name, count}},
            .personal_models = true,
            .extra_to_server = -withheld,
            .extra_to_client = -withheld};
  }

 private:
  struct KeptPart {
    FlatRange in_model;
    FlatRange in_state;
  };
  std::vector<KeptPart> parts_;
};

}  // namespace fedbench
