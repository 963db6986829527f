// Small seeded graphs, weights and images for the engine's tests.
#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "models/graph_builder.hpp"
#include "models/network.hpp"

namespace fedbench::fixtures {

inline constexpr int kSide = 4;

/// Any earlier value may feed any layer, so sums and concatenations share, repeat and nest their
/// operands in ways that no real architecture does. With `kinks`, there are ReLUs and maxima. With
/// `gates`, there are the layers that only model files have.
inline Graph random_graph(RandomKey key, bool kinks, bool gates = false) {
  GraphBuilder net(kSide);
  std::vector<Value> values{net.convolution("stem", GraphBuilder::input(), 8, square(3, 1, 1))};
  std::uint64_t draws = 0;
  const auto below = [&](std::size_t bound) { return key.below(bound, draws++); };
  const auto any = [&] { return values[below(2) == 0 ? values.size() - 1 : below(values.size())]; };
  const auto layer = [&](const std::string& name, Value x, Value other) {
    switch (below(gates ? 15 : 10)) {
      case 10:
        return net.activate(x, static_cast<Curve>(below(kinks ? 6 : 4)));
      case 11:
        return net.multiply(
            x,
            net.activate(net.dense(name, net.global_pool(other), net.channels(x)), Curve::sigmoid));
      case 12:
        return net.scale(name, x);
      case 13:
        return net.layer_norm(name, x);
      case 14:
        return net.convolution(name, x, net.channels(x), square(5, 1, 2), net.channels(x));
      case 0:
        return net.convolution(name, x, 8, square(1));
      case 1:
        return net.convolution(name, x, net.channels(x), square(3, 1, 1), net.channels(x));
      case 2:
      case 3:
        return net.batch_norm(name, x);
      case 4:
        return kinks ? net.relu(x) : net.bias(name, x);
      case 5:
        return kinks ? net.max_pool(x, square(3, 1, 1)) : net.average_pool(x, square(3, 1, 1));
      case 6:
      case 7:
        return net.add(x, net.channels(other) == net.channels(x) ? other : x);
      default:
        return net.channels(x) + net.channels(other) <= 40 ? net.concat({x, other}) : x;
    }
  };
  for (int index = 0; index < 24; ++index) {
    if (index == 12) net.next_stage();
    const Value x = any();
    values.push_back(layer("layer" + std::to_string(index), x, any()));
  }
  const Value features = net.global_pool(net.concat({values.back(), any(), any()}));
  net.next_stage();
  net.dense("head", net.dropout(features, 0.25F), 3);
  return std::move(net).finish();
}

inline std::vector<float> random_weights(const Graph& graph, RandomKey key) {
  std::vector<float> weights(graph.size);
  for (const Parameter& parameter : graph.parameters) {
    const bool near_one = parameter.part == Part::gamma || parameter.part == Part::variance ||
                          parameter.part == Part::scale;
    for (auto i = parameter.offset; i < parameter.offset + parameter.count(); ++i) {
      weights[i] = (near_one ? 1.0F : 0.0F) + 0.6F * (key.uniform(i) - 0.5F);
    }
  }
  return weights;
}

inline DeviceImages random_images(Stream& stream, int count, int side = kSide) {
  std::vector<std::uint8_t> pixels(static_cast<std::size_t>(count) * side * side * 3);
  for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = RandomKey{7}.below(256, i);
  std::vector<std::int32_t> labels(count);
  for (int i = 0; i < count; ++i) labels[i] = i % 2;
  return upload_images(stream, pixels, labels, side, 3);
}

inline std::vector<std::int32_t> first_images(int count) {
  std::vector<std::int32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

template <class Kind>
std::ptrdiff_t count_of(const std::vector<Step>& steps) {
  return std::ranges::count_if(
      steps, [](const Step& step) { return std::holds_alternative<Kind>(step.op); });
}

}  // namespace fedbench::fixtures
