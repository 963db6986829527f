// timm's resnet34. A layer's name is its path there, so that timm's checkpoints load.
#include <fmt/format.h>

#include "models/architectures.hpp"
#include "models/graph_builder.hpp"

namespace {

using namespace fedbench;

Value block(GraphBuilder& net, Value x, const std::string& name, int filters, int stride) {
  Value shortcut = x;
  if (stride > 1) {
    shortcut = net.convolution(name + ".downsample.0", x, filters, square(1, stride));
    shortcut = net.batch_norm(name + ".downsample.1", shortcut);
  }
  x = net.convolution(name + ".conv1", x, filters, square(3, stride, 1));
  x = net.relu(net.batch_norm(name + ".bn1", x));
  x = net.convolution(name + ".conv2", x, filters, square(3, 1, 1));
  return net.relu(net.add(net.start_at_zero(net.batch_norm(name + ".bn2", x)), shortcut));
}

Value resnet34(GraphBuilder& net, double width) {
  Value x = net.convolution("conv1", GraphBuilder::input(), scaled(64, width), square(7, 2, 3));
  x = net.max_pool(net.relu(net.batch_norm("bn1", x)), square(3, 2, 1));
  for (int group = 1; group <= 4; ++group) {
    net.next_stage();
    const int filters = scaled(32 << group, width);
    for (int index = 0; index < std::array{3, 4, 6, 3}.at(group - 1); ++index) {
      x = block(net, x, fmt::format("layer{}.{}", group, index), filters,
                group > 1 && index == 0 ? 2 : 1);
    }
  }
  return x;
}

const Registry<Architecture> kResnet34({.name = "resnet34",
                                        .timm_name = "resnet34",
                                        .features = resnet34});

}  // namespace
