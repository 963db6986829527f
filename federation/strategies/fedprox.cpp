// Li et al., "Federated optimization in heterogeneous networks": a client's loss gains
// mu / 2 * |w - w_global|^2. The global model does not move while clients train.
#include "federation/strategies/strategies.hpp"

namespace fedbench {
namespace {

class FedProx final : public Strategy {
 public:
  explicit FedProx(double mu) : mu_(static_cast<float>(mu)) {}

  void before_training(ClientContext& client) const override {
    client.correction = {.proximal = mu_, .reference = client.global.data};
  }

 private:
  float mu_;
};

}  // namespace

std::unique_ptr<Strategy> make_fedprox(const Hyperparameters& given) {
  return std::make_unique<FedProx>(hyperparameter(given, "mu", 0, 1e9));
}

}  // namespace fedbench
