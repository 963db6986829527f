// LeNet as federated benchmarks have it, with ReLU and max pooling, and the dense networks.
#include <fmt/format.h>

#include "models/architectures.hpp"
#include "models/graph_builder.hpp"

namespace fedbench::zoo {
namespace {

Value lenet(GraphBuilder& net, double width) {
  net.start_as_torch();
  const auto units = [width](int count) {
    return static_cast<int>(std::ceil(count * width - 1e-9));
  };
  const auto layer = [&](const std::string& name, Value x, int filters) {
    x = net.relu(net.bias(name, net.convolution(name, x, units(filters), square(5))));
    return net.max_pool(x, square(2, 2));
  };
  Value x = layer("conv2", layer("conv1", GraphBuilder::input(), 6), 16);
  net.next_stage();
  x = net.relu(net.dense("fc1", net.flatten(x), units(120)));
  return net.relu(net.dense("fc2", x, units(84)));
}

Value dense_layers(GraphBuilder& net, double /*width*/) {
  net.start_as_torch();
  Value x = net.flatten(GraphBuilder::input());
  for (int layer = 0; const int units : net.variant().hidden) {
    x = net.relu(net.dense(fmt::format("hidden.{}", layer++), x, units));
  }
  return x;
}

const Registry<Architecture> kLenet({.name = "lenet",
                                     .classifier = "fc3",
                                     .smallest_input = 16,
                                     .largest_input = 256,
                                     .normalisation = {},
                                     .features = lenet});
const Registry<Architecture> kMlp({.name = "mlp",
                                   .smallest_input = 1,
                                   .largest_input = 256,
                                   .normalisation = kCentred,
                                   .features = dense_layers,
                                   .is_dense = true});
// Its variant has no hidden layers.
const Registry<Architecture> kLogistic({.name = "logistic",
                                        .smallest_input = 1,
                                        .largest_input = 256,
                                        .normalisation = kCentred,
                                        .features = dense_layers,
                                        .is_dense = true});

}  // namespace
}  // namespace fedbench::zoo
