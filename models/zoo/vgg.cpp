// Simonyan and Zisserman, "Very deep convolutional networks for large-scale image recognition",
// without the two hidden dense layers (timm's pre_logits).
#include <fmt/format.h>

#include <array>

#include "models/architectures.hpp"
#include "models/graph_builder.hpp"

namespace fedbench::zoo {
namespace {

Value vgg16(GraphBuilder& net, double width) {
  constexpr std::array kDepths{2, 2, 3, 3, 3};
  constexpr std::array kFilters{64, 128, 256, 512, 512};
  Value x = GraphBuilder::input();
  int place = 0;  // timm numbers every layer, ReLUs and pools included.
  for (std::size_t stage = 0; stage < kDepths.size(); ++stage) {
    if (stage > 0) net.next_stage();
    for (int layer = 0; layer < kDepths[stage]; ++layer) {
      const std::string name = fmt::format("features.{}", place);
      x = net.convolution(name, x, scaled(kFilters[stage], width), square(3, 1, 1));
      x = net.relu(net.bias(name, x));
      place += 2;
    }
    x = net.max_pool(x, square(2, 2));
    ++place;
  }
  return x;
}

const Registry<Architecture> kVgg16(
    {.name = "vgg16", .timm_name = "vgg16", .classifier = "head.fc", .features = vgg16});

}  // namespace
}  // namespace fedbench::zoo
