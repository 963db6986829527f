// Chollet, "Xception: deep learning with depthwise separable convolutions".
#include <fmt/format.h>

#include "models/architectures.hpp"
#include "models/graph_builder.hpp"

namespace fedbench::zoo {
namespace {

Value separable(GraphBuilder& net, const std::string& name, Value x, int filters) {
  const int channels = net.channels(x);
  x = net.convolution(name + ".conv1", x, channels, square(3, 1, 1), channels);
  return net.convolution(name + ".pointwise", x, filters, square(1));
}

/// ReLU, separable convolution and batch norm for each of `filters`. timm names these layers by
/// their index in the block, and the first block has no leading ReLU.
Value branch(GraphBuilder& net, int block, Value x, std::initializer_list<int> filters) {
  int place = 0;
  const auto next_name = [&] { return fmt::format("block{}.rep.{}", block, place++); };
  for (const int count : filters) {
    if (block > 1 || place > 0) {
      x = net.relu(x);
      ++place;
    }
    x = separable(net, next_name(), x, count);
    x = net.batch_norm(next_name(), x);
  }
  return x;
}

Value halving_block(GraphBuilder& net, int block, Value x, int middle, int filters) {
  const Value pooled = net.max_pool(branch(net, block, x, {middle, filters}), square(3, 2, 1));
  const Value skip = net.convolution(fmt::format("block{}.skip", block), x, filters, square(1, 2));
  return net.add(net.batch_norm(fmt::format("block{}.skipbn", block), skip), pooled);
}

Value xception(GraphBuilder& net, double width) {
  Value x = net.convolution("conv1", GraphBuilder::input(), scaled(32, width), square(3, 2));
  x = net.relu(net.batch_norm("bn1", x));
  x = net.relu(net.batch_norm("bn2", net.convolution("conv2", x, scaled(64, width), square(3))));

  const int trunk = scaled(728, width);
  net.next_stage();
  x = halving_block(net, 1, x, scaled(128, width), scaled(128, width));
  net.next_stage();
  x = halving_block(net, 2, x, scaled(256, width), scaled(256, width));
  net.next_stage();
  x = halving_block(net, 3, x, trunk, trunk);
  for (int block = 4; block <= 11; ++block) {
    x = net.add(branch(net, block, x, {trunk, trunk, trunk}), x);
  }

  net.next_stage();
  x = halving_block(net, 12, x, trunk, scaled(1024, width));
  x = net.relu(net.batch_norm("bn3", separable(net, "conv3", x, scaled(1536, width))));
  return net.relu(net.batch_norm("bn4", separable(net, "conv4", x, scaled(2048, width))));
}

const Registry<Architecture> kXception({.name = "xception",
                                        .timm_name = "legacy_xception",
                                        .normalisation = kCentred,
                                        .features = xception});

}  // namespace
}  // namespace fedbench::zoo
