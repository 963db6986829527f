// Huang et al., "Densely connected convolutional networks".
#include <fmt/format.h>

#include <array>

#include "models/architectures.hpp"
#include "models/graph_builder.hpp"

namespace fedbench::zoo {
namespace {

Value dense_layer(GraphBuilder& net, const std::string& name, Value x, double width) {
  x = net.relu(net.batch_norm(name + ".norm1", x));
  x = net.convolution(name + ".conv1", x, scaled(128, width), square(1));
  x = net.relu(net.batch_norm(name + ".norm2", x));
  return net.convolution(name + ".conv2", x, scaled(32, width), square(3, 1, 1));
}

Value transition(GraphBuilder& net, const std::string& name, Value x) {
  x = net.relu(net.batch_norm(name + ".norm", x));
  x = net.convolution(name + ".conv", x, scaled(net.channels(x), 0.5), square(1));
  return net.average_pool(x, square(2, 2));
}

Value densenet(GraphBuilder& net, double width, std::array<int, 4> depths) {
  Value x =
      net.convolution("features.conv0", GraphBuilder::input(), scaled(64, width), square(7, 2, 3));
  x = net.max_pool(net.relu(net.batch_norm("features.norm0", x)), square(3, 2, 1));
  for (int block = 1; block <= 4; ++block) {
    net.next_stage();
    if (block > 1) x = transition(net, fmt::format("features.transition{}", block - 1), x);
    for (int layer = 1; layer <= depths[block - 1]; ++layer) {
      const std::string name = fmt::format("features.denseblock{}.denselayer{}", block, layer);
      x = net.concat({x, dense_layer(net, name, x, width)});
    }
  }
  return net.relu(net.batch_norm("features.norm5", x));
}

Value densenet121(GraphBuilder& net, double width) { return densenet(net, width, {6, 12, 24, 16}); }
Value densenet169(GraphBuilder& net, double width) { return densenet(net, width, {6, 12, 32, 32}); }

const Registry<Architecture> kDensenet121({.name = "densenet121",
                                           .timm_name = "densenet121",
                                           .classifier = "classifier",
                                           .features = densenet121});
const Registry<Architecture> kDensenet169({.name = "densenet169",
                                           .timm_name = "densenet169",
                                           .classifier = "classifier",
                                           .features = densenet169});

}  // namespace
}  // namespace fedbench::zoo
