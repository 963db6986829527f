// The small CNN that cross-device benchmarks train on CIFAR-10.
#include "models/architectures.hpp"
#include "models/graph_builder.hpp"

namespace fedbench::zoo {
namespace {

Value cross_device_cnn(GraphBuilder& net, double width) {
  Value x = GraphBuilder::input();
  x = net.relu(net.bias("conv1", net.convolution("conv1", x, scaled(32, width), square(3))));
  x = net.relu(net.bias("conv2", net.convolution("conv2", x, scaled(64, width), square(3))));
  x = net.max_pool(x, square(2, 2));
  net.next_stage();
  return net.relu(net.dense("fc1", net.flatten(net.dropout(x, 0.25F)), scaled(128, width)));
}

// fc1 grows with the pixels: at 128 and full width it has 31 million weights.
const Registry<Architecture> kCrossDevice({.name = "cross_device_cnn",
                                           .classifier = "fc2",
                                           .smallest_input = 6,
                                           .largest_input = 128,
                                           .normalisation = kCentred,
                                           .features = cross_device_cnn});

}  // namespace
}  // namespace fedbench::zoo
