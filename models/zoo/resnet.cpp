// He et al., "Deep residual learning for image recognition" and "Identity mappings in deep residual
// networks". As in timm, a block that halves the image does so in its 3x3 convolution.
#include <fmt/format.h>

#include <array>

#include "models/architectures.hpp"
#include "models/graph_builder.hpp"

namespace fedbench::zoo {
namespace {

struct Block {
  int stage;  ///< The stage's index, from 0.
  int index;  ///< The block's index in its stage. The first projects its shortcut.
  int middle;
  int filters;
  int stride;
};

/// Its shortcut is projected only where the image is halved.
Value basic_block(GraphBuilder& net, Value x, const Block& block) {
  const std::string name = fmt::format("layer{}.{}", block.stage + 1, block.index);
  Value shortcut = x;
  if (block.stride > 1) {
    shortcut = net.convolution(name + ".downsample.0", x, block.middle, square(1, block.stride));
    shortcut = net.batch_norm(name + ".downsample.1", shortcut);
  }
  x = net.convolution(name + ".conv1", x, block.middle, square(3, block.stride, 1));
  x = net.relu(net.batch_norm(name + ".bn1", x));
  x = net.batch_norm(name + ".bn2",
                     net.convolution(name + ".conv2", x, block.middle, square(3, 1, 1)));
  return net.relu(net.add(net.variant().small_stem ? x : net.start_at_zero(x), shortcut));
}

Value bottleneck(GraphBuilder& net, Value x, const Block& block) {
  const std::string name = fmt::format("layer{}.{}", block.stage + 1, block.index);
  Value shortcut = x;
  if (block.index == 0) {
    shortcut = net.convolution(name + ".downsample.0", x, block.filters, square(1, block.stride));
    shortcut = net.batch_norm(name + ".downsample.1", shortcut);
  }
  x = net.convolution(name + ".conv1", x, block.middle, square(1));
  x = net.relu(net.batch_norm(name + ".bn1", x));
  x = net.convolution(name + ".conv2", x, block.middle, square(3, block.stride, 1));
  x = net.relu(net.batch_norm(name + ".bn2", x));
  x = net.convolution(name + ".conv3", x, block.filters, square(1));
  return net.relu(net.add(net.start_at_zero(net.batch_norm(name + ".bn3", x)), shortcut));
}

Value preactivated_bottleneck(GraphBuilder& net, Value x, const Block& block) {
  const std::string name = fmt::format("stages.{}.blocks.{}", block.stage, block.index);
  Value shortcut = x;
  x = net.relu(net.batch_norm(name + ".norm1", x));
  if (block.index == 0) {
    shortcut =
        net.convolution(name + ".downsample.conv", x, block.filters, square(1, block.stride));
  }
  x = net.convolution(name + ".conv1", x, block.middle, square(1));
  x = net.relu(net.batch_norm(name + ".norm2", x));
  x = net.convolution(name + ".conv2", x, block.middle, square(3, block.stride, 1));
  x = net.relu(net.batch_norm(name + ".norm3", x));
  x = net.convolution(name + ".conv3", x, block.filters, square(1));
  return net.add(net.start_at_zero(x), shortcut);
}

Value stages(GraphBuilder& net, Value x, double width, std::array<int, 4> depths,
             Value (*declare)(GraphBuilder&, Value, const Block&)) {
  for (int stage = 0; stage < 4; ++stage) {
    net.next_stage();
    for (int index = 0; index < depths[stage]; ++index) {
      x = declare(net, x,
                  {.stage = stage,
                   .index = index,
                   .middle = scaled(64 << stage, width),
                   .filters = scaled(256 << stage, width),
                   .stride = stage > 0 && index == 0 ? 2 : 1});
    }
  }
  return x;
}

/// With the small stem it is the ResNet of CIFAR and MedMNIST, which keeps PyTorch's default start.
Value resnet_stem(GraphBuilder& net, double width) {
  const bool small = net.variant().small_stem;
  if (small) net.start_as_torch();
  Value x = net.convolution("conv1", GraphBuilder::input(), scaled(64, width),
                            small ? square(3, 1, 1) : square(7, 2, 3));
  x = net.relu(net.batch_norm("bn1", x));
  return small ? x : net.max_pool(x, square(3, 2, 1));
}

Value resnet18(GraphBuilder& net, double width) {
  return stages(net, resnet_stem(net, width), width, {2, 2, 2, 2}, basic_block);
}

Value resnet50(GraphBuilder& net, double width) {
  return stages(net, resnet_stem(net, width), width, {3, 4, 6, 3}, bottleneck);
}

Value resnet152v2(GraphBuilder& net, double width) {
  Value x = net.convolution("stem.conv", GraphBuilder::input(), scaled(64, width), square(7, 2, 3));
  x = stages(net, net.max_pool(x, square(3, 2, 1)), width, {3, 8, 36, 3}, preactivated_bottleneck);
  return net.relu(net.batch_norm("norm", x));
}

const Registry<Architecture> kResnet18({.name = "resnet18",
                                        .timm_name = "resnet18",
                                        .smallest_input = 16,
                                        .features = resnet18,
                                        .has_small_stem = true});
const Registry<Architecture> kResnet50(
    {.name = "resnet50", .timm_name = "resnet50", .features = resnet50, .has_small_stem = true});
const Registry<Architecture> kResnet152v2({.name = "resnet152v2",
                                           .timm_name = "resnetv2_152",
                                           .classifier = "head.fc",
                                           .normalisation = kCentred,
                                           .features = resnet152v2,
                                           .convolutional_classifier = true});

}  // namespace
}  // namespace fedbench::zoo
