// Szegedy et al., "Rethinking the Inception architecture for computer vision", without the
// auxiliary classifier.
#include "models/architectures.hpp"
#include "models/graph_builder.hpp"

namespace fedbench::zoo {
namespace {

/// A window that keeps the size of its input.
Window same(int height, int width) { return {height, width, 1, height / 2, width / 2}; }

/// Declares the layers under one prefix. Filter counts are those of the full width.
struct Module {
  GraphBuilder& net;
  double width;
  std::string prefix;

  [[nodiscard]] Value unit(const char* name, Value x, int filters, Window window = {}) const {
    x = net.convolution(prefix + name + ".conv", x, scaled(filters, width), window);
    return net.relu(net.batch_norm(prefix + name + ".bn", x, 1e-3F));
  }
  [[nodiscard]] Value pool_branch(Value x, int filters) const {
    return unit("branch_pool", net.average_pool(x, same(3, 3)), filters);
  }
  [[nodiscard]] Value halve(Value x) const { return net.max_pool(x, square(3, 2)); }
  [[nodiscard]] Value double_3x3(Value x, Window last) const {
    x = unit("branch3x3dbl_2", unit("branch3x3dbl_1", x, 64), 96, same(3, 3));
    return unit("branch3x3dbl_3", x, 96, last);
  }
};

Value mixed_5(const Module& m, Value x, int pool_filters) {
  return m.net.concat({m.unit("branch1x1", x, 64),
                       m.unit("branch5x5_2", m.unit("branch5x5_1", x, 48), 64, same(5, 5)),
                       m.double_3x3(x, same(3, 3)), m.pool_branch(x, pool_filters)});
}

Value reduction_6(const Module& m, Value x) {
  return m.net.concat(
      {m.unit("branch3x3", x, 384, square(3, 2)), m.double_3x3(x, square(3, 2)), m.halve(x)});
}

Value mixed_6(const Module& m, Value x, int middle) {
  const Value point = m.unit("branch1x1", x, 192);
  Value once = m.unit("branch7x7_1", x, middle);
  once = m.unit("branch7x7_2", once, middle, same(1, 7));
  once = m.unit("branch7x7_3", once, 192, same(7, 1));
  Value twice = m.unit("branch7x7dbl_1", x, middle);
  twice = m.unit("branch7x7dbl_2", twice, middle, same(7, 1));
  twice = m.unit("branch7x7dbl_3", twice, middle, same(1, 7));
  twice = m.unit("branch7x7dbl_4", twice, middle, same(7, 1));
  twice = m.unit("branch7x7dbl_5", twice, 192, same(1, 7));
  return m.net.concat({point, once, twice, m.pool_branch(x, 192)});
}

Value reduction_7(const Module& m, Value x) {
  const Value near = m.unit("branch3x3_2", m.unit("branch3x3_1", x, 192), 320, square(3, 2));
  Value far = m.unit("branch7x7x3_1", x, 192);
  far = m.unit("branch7x7x3_2", far, 192, same(1, 7));
  far = m.unit("branch7x7x3_3", far, 192, same(7, 1));
  far = m.unit("branch7x7x3_4", far, 192, square(3, 2));
  return m.net.concat({near, far, m.halve(x)});
}

Value mixed_7(const Module& m, Value x) {
  const Value point = m.unit("branch1x1", x, 320);
  const Value once = m.unit("branch3x3_1", x, 384);
  const Value once_across = m.unit("branch3x3_2a", once, 384, same(1, 3));
  const Value once_down = m.unit("branch3x3_2b", once, 384, same(3, 1));
  const Value twice = m.unit("branch3x3dbl_2", m.unit("branch3x3dbl_1", x, 448), 384, same(3, 3));
  return m.net.concat({point, once_across, once_down,
                       m.unit("branch3x3dbl_3a", twice, 384, same(1, 3)),
                       m.unit("branch3x3dbl_3b", twice, 384, same(3, 1)), m.pool_branch(x, 192)});
}

Value inceptionv3(GraphBuilder& net, double width) {
  const Module stem{net, width, "Conv2d_"};
  const auto mixed = [&](const std::string& id) { return Module{net, width, "Mixed_" + id + "."}; };

  Value x = stem.unit("1a_3x3", GraphBuilder::input(), 32, square(3, 2));
  x = stem.unit("2a_3x3", x, 32, square(3));
  x = stem.halve(stem.unit("2b_3x3", x, 64, same(3, 3)));
  net.next_stage();
  x = stem.halve(stem.unit("4a_3x3", stem.unit("3b_1x1", x, 80), 192, square(3)));
  net.next_stage();
  x = mixed_5(mixed("5b"), x, 32);
  x = mixed_5(mixed("5c"), x, 64);
  x = mixed_5(mixed("5d"), x, 64);
  net.next_stage();
  x = reduction_6(mixed("6a"), x);
  x = mixed_6(mixed("6b"), x, 128);
  x = mixed_6(mixed("6c"), x, 160);
  x = mixed_6(mixed("6d"), x, 160);
  x = mixed_6(mixed("6e"), x, 192);
  net.next_stage();
  x = reduction_7(mixed("7a"), x);
  x = mixed_7(mixed("7b"), x);
  return mixed_7(mixed("7c"), x);
}

const Registry<Architecture> kInceptionv3({.name = "inceptionv3",
                                           .timm_name = "inception_v3",
                                           .smallest_input = 75,
                                           .normalisation = kCentred,
                                           .features = inceptionv3});

}  // namespace
}  // namespace fedbench::zoo
