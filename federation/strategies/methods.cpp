#include "federation/strategies/methods.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "core/error.hpp"
#include "federation/strategies/strategies.hpp"

namespace fedbench {
namespace {

std::unique_ptr<Strategy> make_fedavg(const Hyperparameters& /*given*/) {
  return std::make_unique<Strategy>();
}

}  // namespace

std::span<const Method> methods() {
  static const std::vector<Method> kMethods{
      {"initial", "Baseline: the starting model", {}, nullptr, MethodKind::initial},
      {"local", "Baseline: each client alone", {}, nullptr, MethodKind::local},
      {"central", "Baseline: all clients' images in one place", {}, nullptr, MethodKind::central},
      {"fedavg", "The mean of the models, weighted by images", {}, make_fedavg},
      {"fedsgd", "FedAvg after every epoch", {}, make_fedavg, MethodKind::strategy_by_epoch},
      {"fedprox", "Clients are pulled towards the global model", {{"mu", 0.01}}, make_fedprox},
      {"fedbn", "Clients keep their norm layers", {}, make_fedbn},
      server_optimiser_method("fedavgm", "Momentum at the server", ServerRule::momentum),
      server_optimiser_method("fedadam", "Adam at the server", ServerRule::adam),
      server_optimiser_method("fedyogi", "Yogi at the server", ServerRule::yogi),
      server_optimiser_method("fedadagrad", "Adagrad at the server", ServerRule::adagrad),
      {"scaffold", "Control variates correct each client's drift", {}, make_scaffold},
      {"median", "Each value's median", {}, make_median},
      {"trimmed_mean",
       "Each value's mean without its extremes",
       {{"trim", 0.2}},
       make_trimmed_mean},
      {"krum", "The model closest to the others", {{"tolerated", 0}, {"keep", 1}}, make_krum},
  };
  return kMethods;
}

const Method& find_method(std::string_view name) {
  const auto found = std::ranges::find(methods(), name, &Method::name);
  if (found != methods().end()) return *found;
  std::string names;
  for (const Method& method : methods()) {
    names += fmt::format("{}{}", names.empty() ? "" : ", ", method.name);
  }
  throw InputError(fmt::format("unknown method \"{}\": use one of {}", name, names));
}

Hyperparameters Method::completed(const Hyperparameters& given) const {
  Hyperparameters all = defaults;
  for (const auto& [key, value] : given) {
    if (!all.contains(key)) throw InputError(fmt::format("{} has no setting {}", name, key));
    all[key] = value;
  }
  return all;
}

}  // namespace fedbench
