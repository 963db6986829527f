// The score's workload at a size for tests, under a version that no real baseline has.
#include "suites/score/workload.hpp"

namespace fedbench::score {

Workload frozen_workload(bool on_gpu) {
  return {.version = "test",
          .extends = "earlier test",
          .gpu_copies = 2,
          .cnn_width = on_gpu ? 0.01 : 0.0625,
          .cnn_pixels = 32,
          .cnn_batch = on_gpu ? 4 : 8,
          .cnn_steps = 2,
          .model_values = 20'000,
          .aggregations = 2,
          .collectives = 2,
          .tiny_clients = on_gpu ? 3 : 32,
          .tiny_examples = 16,
          .tiny_rounds = 2,
          .product_side = 96,
          .products = 2,
          .link_bytes = 1 << 20};
}

}  // namespace fedbench::score
