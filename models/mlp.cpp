#include "models/mlp.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "core/error.hpp"

namespace fedbench {

MlpShape mlp_shape(std::int64_t inputs, std::span<const int> hidden) {
  if (inputs < 1 || inputs > kMaxMlpWidth) {
    throw InputError("the network would have {} inputs, and takes 1 to {}", inputs, kMaxMlpWidth);
  }
  if (hidden.size() >= kMaxMlpLayers) {
    throw InputError("the network would have {} hidden layers, and takes at most {}", hidden.size(),
                     kMaxMlpLayers - 1);
  }
  for (const int width : hidden) {
    if (width >= 1 && width <= kMaxMlpWidth) continue;
    throw InputError("a hidden layer would have {} units, and takes 1 to {}", width, kMaxMlpWidth);
  }
  MlpShape shape{.layers = static_cast<int>(hidden.size()) + 1};
  shape.widths[0] = static_cast<int>(inputs);
  std::ranges::copy(hidden, shape.widths.begin() + 1);
  shape.widths[shape.layers] = 1;
  if (shape.parameters() > kMaxMlpParameters) {
    throw InputError("the network {} would have {} parameters, and takes at most {}",
                     describe(shape), shape.parameters(), kMaxMlpParameters);
  }
  return shape;
}

void check_mlp_schedule(const MlpSchedule& schedule) {
  const auto require = [](bool met, const char* name, auto value, const std::string& range) {
    if (!met) throw InputError("{} is {}, and must be {}", name, value, range);
  };
  require(schedule.batch >= 1 && schedule.batch <= kMaxMlpBatch, "the batch size", schedule.batch,
          fmt::format("from 1 to {}", kMaxMlpBatch));
  require(schedule.epochs >= 1, "the number of epochs", schedule.epochs, "at least 1");
  for (const auto& [name, value] : {std::pair("the learning rate", schedule.learning_rate),
                                    std::pair("Adam's epsilon", schedule.epsilon)}) {
    require(value > 0 && std::isfinite(value), name, value, "positive and finite");
  }
  for (const auto& [name, value] :
       {std::pair("Adam's beta1", schedule.beta1), std::pair("Adam's beta2", schedule.beta2)}) {
    require(value >= 0 && value < 1, name, value, "at least 0 and below 1");
  }
}

std::string describe(const MlpShape& shape) {
  return fmt::format("{}", fmt::join(std::span(shape.widths).first(shape.layers + 1), "-"));
}

std::vector<float> initial_mlp(const MlpShape& shape, RandomKey key, MlpStart start) {
  const bool glorot = start == MlpStart::glorot;
  std::vector<float> model(shape.size());
  int first = 0;
  for (int layer = 0; layer < shape.layers; ++layer) {
    const int inputs = shape.widths[layer];
    const int outputs = shape.widths[layer + 1];
    const float bound = std::sqrt(glorot ? 6 / static_cast<float>(inputs + outputs)
                                         : 1 / static_cast<float>(inputs));
    const int drawn = (glorot ? inputs : inputs + 1) * outputs;
    for (int i = first; i < first + drawn; ++i) model[i] = bound * (2 * key.uniform(i) - 1);
    first += (inputs + 1) * outputs;
  }
  return model;
}

std::vector<NamedTensor> mlp_tensors(const MlpShape& shape, std::span<const float> model,
                                     std::string_view prefix) {
  if (std::ssize(model) < shape.parameters()) {
    throw std::invalid_argument(
        fmt::format("{} values are too few for a network {}", model.size(), describe(shape)));
  }
  std::vector<NamedTensor> tensors;
  for (int layer = 0; layer < shape.layers; ++layer) {
    const std::int64_t inputs = shape.widths[layer];
    const std::int64_t outputs = shape.widths[layer + 1];
    const std::string name = fmt::format("{}{}", prefix, 2 * layer);
    tensors.push_back({name + ".weight", {outputs, inputs}, model.first(outputs * inputs)});
    tensors.push_back({name + ".bias", {outputs}, model.subspan(outputs * inputs, outputs)});
    model = model.subspan((inputs + 1) * outputs);
  }
  return tensors;
}

}  // namespace fedbench
