// Sandler et al., "MobileNetV2: inverted residuals and linear bottlenecks".
#include <fmt/format.h>

#include <array>

#include "models/architectures.hpp"
#include "models/graph_builder.hpp"

namespace fedbench::zoo {
namespace {

struct Group {
  int channels;
  int blocks;
  int stride;
  bool starts_stage;
};

constexpr std::array<Group, 6> kGroups{{
    {.channels = 24, .blocks = 2, .stride = 2, .starts_stage = true},
    {.channels = 32, .blocks = 3, .stride = 2, .starts_stage = true},
    {.channels = 64, .blocks = 4, .stride = 2, .starts_stage = true},
    {.channels = 96, .blocks = 3, .stride = 1, .starts_stage = false},
    {.channels = 160, .blocks = 3, .stride = 2, .starts_stage = true},
    {.channels = 320, .blocks = 1, .stride = 1, .starts_stage = false},
}};
constexpr int kExpansion = 6;

Value depthwise(GraphBuilder& net, const std::string& block, Value x, int stride) {
  const int channels = net.channels(x);
  return net.convolution(block + ".conv_dw", x, channels, square(3, stride, 1), channels);
}

Value stem(GraphBuilder& net, double width) {
  Value x = net.convolution("conv_stem", GraphBuilder::input(), scaled(32, width), square(3, 2, 1));
  x = net.relu6(net.batch_norm("bn1", x));
  x = net.relu6(net.batch_norm("blocks.0.0.bn1", depthwise(net, "blocks.0.0", x, 1)));
  x = net.convolution("blocks.0.0.conv_pw", x, scaled(16, width), square(1));
  return net.batch_norm("blocks.0.0.bn2", x);
}

Value bottleneck(GraphBuilder& net, const std::string& name, Value x, int channels, int stride) {
  x = net.convolution(name + ".conv_pw", x, kExpansion * net.channels(x), square(1));
  x = net.relu6(net.batch_norm(name + ".bn1", x));
  x = net.relu6(net.batch_norm(name + ".bn2", depthwise(net, name, x, stride)));
  return net.batch_norm(name + ".bn3", net.convolution(name + ".conv_pwl", x, channels, square(1)));
}

Value mobilenetv2(GraphBuilder& net, double width) {
  Value x = stem(net, width);
  for (std::size_t index = 0; index < kGroups.size(); ++index) {
    const Group& group = kGroups[index];
    const int channels = scaled(group.channels, width);
    const auto name = [&](int block) { return fmt::format("blocks.{}.{}", index + 1, block); };
    if (group.starts_stage) net.next_stage();
    x = bottleneck(net, name(0), x, channels, group.stride);
    for (int block = 1; block < group.blocks; ++block) {
      x = net.add(net.start_at_zero(bottleneck(net, name(block), x, channels, 1)), x);
    }
  }
  x = net.convolution("conv_head", x, scaled(1280, width), square(1));
  return net.relu6(net.batch_norm("bn2", x));
}

const Registry<Architecture> kMobilenetv2({.name = "mobilenetv2",
                                           .timm_name = "mobilenetv2_100",
                                           .classifier = "classifier",
                                           .features = mobilenetv2});

}  // namespace
}  // namespace fedbench::zoo
