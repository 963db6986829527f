#include "federation/strategies/strategy.hpp"

#include "core/settings.hpp"

namespace fedbench {

Hyperparameters Method::completed(Hyperparameters given) const {
  for (const Setting& setting : hyperparameters) {
    if (given.contains(setting.key)) continue;
    given[setting.key] = Settings("value = " + setting.usual).reals("value").front();
  }
  return given;
}

}  // namespace fedbench
