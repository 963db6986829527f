// The strategies that federation/strategies/methods.cpp lists.
#pragma once

#include <memory>

#include "federation/strategies/strategy.hpp"

namespace fedbench {

std::unique_ptr<Strategy> make_fedprox(const Hyperparameters& given);
std::unique_ptr<Strategy> make_fedbn(const Hyperparameters& given);
std::unique_ptr<Strategy> make_scaffold(const Hyperparameters& given);
std::unique_ptr<Strategy> make_median(const Hyperparameters& given);
std::unique_ptr<Strategy> make_trimmed_mean(const Hyperparameters& given);
std::unique_ptr<Strategy> make_krum(const Hyperparameters& given);

/// FedAvgM, FedAdam, FedYogi and FedAdagrad.
Method server_optimiser_method(std::string_view name, std::string_view summary, ServerRule rule);

}  // namespace fedbench
