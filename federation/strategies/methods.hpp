// The table of methods: the strategies, and the baselines that they are compared with.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace fedbench {

/// By name, such as "mu" or "eta". A switch is 0 or 1.
using Hyperparameters = std::map<std::string, double, std::less<>>;

class Strategy;

enum class MethodKind : std::uint8_t {
  strategy,
  strategy_by_epoch,  ///< It aggregates after every epoch, and trains as many epochs in all.
  initial,
  local,
  central,
};

struct Method {
  std::string_view name;
  std::string_view summary;
  Hyperparameters defaults;  ///< All that it has.
  /// Null for a baseline. It gets every hyperparameter, and throws InputError for a bad one.
  std::unique_ptr<Strategy> (*make)(const Hyperparameters&) = nullptr;
  MethodKind kind = MethodKind::strategy;

  [[nodiscard]] bool is_baseline() const { return make == nullptr; }
  /// The defaults, overridden by `given`. Throws InputError for a name that the method lacks.
  [[nodiscard]] Hyperparameters completed(const Hyperparameters& given) const;
};

std::span<const Method> methods();
/// Throws InputError, naming the choices, for an unknown name.
const Method& find_method(std::string_view name);

}  // namespace fedbench
