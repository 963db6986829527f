#include "suites/score/workload.hpp"

namespace fedbench::score {

// Any change to the work, here or in a part, needs a new version.
Workload frozen_workload(bool on_gpu) {
  return {.version = "2",
          .extends = "1",
          .gpu_copies = 8,
          .cnn_width = 1,
          .cnn_pixels = 128,
          .cnn_batch = 16,
          .cnn_steps = on_gpu ? 40 : 3,
          .model_values = std::int64_t{1} << 22,
          .aggregations = on_gpu ? 1000 : 80,
          .collectives = on_gpu ? 200 : 20,
          .tiny_clients = on_gpu ? 4096 : 256,
          .tiny_examples = 400,
          .tiny_rounds = on_gpu ? 100 : 600,
          .product_side = on_gpu ? 4096 : 1024,
          .products = on_gpu ? 500 : 20,
          .link_bytes = std::size_t{16} << 20};
}

}  // namespace fedbench::score
