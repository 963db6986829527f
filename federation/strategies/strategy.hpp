// All that a strategy is written against. See docs/extending.md.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/registry.hpp"
#include "core/schema.hpp"
#include "federation/aggregation/server_context.hpp"

namespace fedbench {

/// A client in one round, or many if the strategy is elementwise or takes whole cohorts: every span
/// has a row for each. The arrays are in the order of their declaration.
struct ClientContext {
  VectorOps ops;
  const WeightLayout& layout;
  int round;
  DeviceSpan global;                         ///< Read only.
  std::span<const DeviceSpan> server_state;  ///< Read only.
  DeviceSpan weights;                        ///< The client's; at first, a copy of `global`.
  std::span<const DeviceSpan> state;
  std::span<const DeviceSpan> payloads;  ///< Not initialised; sent as `after_training` leaves them.
  std::span<ClientReport> reports;       ///< One for each row. A loss is known after the training.
  float learning_rate = 0;               ///< This round's.
  float momentum = 0;                    ///< SGD's; 0 under Adam.
  StepCorrection correction = {};        ///< `before_training` may set this.
  StepCorrection own_correction = {};    ///< And this, under `trains_own_model`.
};

/// The hooks' defaults make FedAvg. Several workers call the client's hooks at once.
class Strategy {
 public:
  virtual ~Strategy() = default;

  /// Called once, before the others.
  virtual StrategyNeeds declare(const WeightLayout& /*layout*/) { return {}; }

  /// Under `personal_models`, turns the global model into the client's own, before it trains or is
  /// evaluated. It is called only for a client that has trained before, and has no payloads.
  virtual void personalise(ClientContext& /*client*/) const {}
  virtual void before_training(ClientContext& /*client*/) const {}
  virtual void after_training(ClientContext& /*client*/) const {}

  /// Not called in a round that nobody reported to, unless privacy is on.
  virtual void aggregate(ServerContext& server) const { server.average({}, {}); }
};

/// Values by name, such as "mu" or "eta". A switch is 0 or 1.
using Hyperparameters = std::map<std::string, double, std::less<>>;

enum class MethodKind : std::uint8_t {
  strategy,
  strategy_by_epoch,  ///< It aggregates after every epoch, and trains as many epochs in all.
  asynchronous,       ///< It declares an Asynchrony, and a round has several of its steps.
  // The baselines, which have no server.
  initial,
  local,
  central,
};

/// A value of the setting `methods`. It registers itself with a static Registry<Method>.
struct Method {
  static constexpr std::string_view kKind = "method";

  std::string_view name;
  std::string_view summary;
  /// Numbers or switches. Each suite that averages has them as the settings NAME.KEY.
  std::vector<Setting> hyperparameters;
  /// It gets every hyperparameter.
  std::function<std::unique_ptr<Strategy>(const Hyperparameters&)> make;
  MethodKind kind = MethodKind::strategy;
  /// The default of NAME.learning_rate, for a method whose clients take plain SGD; else 0.
  double sgd_rate = 0;

  [[nodiscard]] bool is_baseline() const { return kind >= MethodKind::initial; }
  /// The defaults, overridden by `given`.
  [[nodiscard]] Hyperparameters completed(Hyperparameters given) const;
};

/// A factory for Method::make.
template <class AnyStrategy>
std::unique_ptr<Strategy> make_strategy(const Hyperparameters& given) {
  if constexpr (std::is_default_constructible_v<AnyStrategy>) {
    return std::make_unique<AnyStrategy>();
  } else {
    return std::make_unique<AnyStrategy>(given);
  }
}

/// Throws InputError, naming the choices, for an unknown name.
inline const Method& find_method(std::string_view name) { return Registry<Method>::find(name); }

}  // namespace fedbench
