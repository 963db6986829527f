// Norm bounding: an update that is longer than `bound` is shortened to it, and then averaged. Sun
// et al., "Can you really backdoor federated learning?", have the server do this; here the client
// does.
#include "federation/strategies/strategy.hpp"

namespace {

using namespace fedbench;

class Bounded final : public Strategy {
 public:
  explicit Bounded(const Hyperparameters& given) : bound_(given.at("bound")) {}

  void after_training(ClientContext& client) const override {
    const DeviceSpan weights = client.weights.part(client.layout.trainable());
    const DeviceSpan global = client.global.part(client.layout.trainable());
    const double length = client.ops.distance(weights, global);
    if (length > bound_)
      client.ops.scale_update(weights, static_cast<float>(bound_ / length), global);
  }

 private:
  double bound_;
};

const Registry<Method> kBounded(
    {"bounded",
     "FedAvg of updates whose length is bounded",
     {Setting("bound", "1.0", "The greatest L2 norm of an update.").positive()},
     make_strategy<Bounded>});

}  // namespace
