// A federation that trains in milliseconds: a two-layer CNN on synthetic photographs of 16 px.
#pragma once

#include <numeric>
#include <string>
#include <vector>

#include "federation/trainers/graph_trainer.hpp"
#include "models/graph_builder.hpp"
#include "models/weights.hpp"

namespace fedbench {

/// Twelve channels leave gaps between the tensors.
inline Graph tiny_graph() {
  GraphBuilder net(16);
  Value x = net.convolution("first", GraphBuilder::input(), 8, square(3, 2, 1));
  x = net.relu(net.batch_norm("first_norm", x));
  net.next_stage();
  x = net.convolution("second", x, 12, square(3, 2, 1));
  x = net.global_pool(net.relu(net.batch_norm("second_norm", x)));
  net.next_stage();
  net.dense("head", x, 2);
  return std::move(net).finish();
}

/// The class is the camera, whose colour even this network can learn.
inline DatasetIndex two_cameras(int count) {
  DatasetIndex dataset = fundus_dataset(10 * count + 120);
  std::erase_if(dataset.samples, [](const Sample& sample) { return sample.source > "clinic_b"; });
  dataset.samples.resize(count);
  for (Sample& sample : dataset.samples) sample.label = sample.source == "clinic_b" ? 1 : 0;
  return dataset;
}

/// Shard i is client i's, with so many images. The last two are client 0's test images and the
/// external test set.
inline GraphPlan tiny_plan(std::vector<int> images, int external_test = 8) {
  images.insert(images.end(), {4, external_test});
  GraphPlan plan{.dataset = two_cameras(std::reduce(images.begin(), images.end())),
                 .networks = {{tiny_graph(), {.batch = 4, .learning_rate = 0.01F}}}};
  SampleIndices all(plan.dataset.samples.size());
  std::iota(all.begin(), all.end(), 0);
  all = shuffled(all, {4});
  for (auto next = all.begin(); const int count : images) {
    plan.shards.emplace_back(next, next + count);
    next += count;
  }
  return plan;
}

/// The reference is good until the next run is added.
inline MethodRun& add_run(GraphPlan& plan, const std::string& method,
                          const Hyperparameters& hyperparameters = {}) {
  const int clients = static_cast<int>(plan.shards.size()) - 2;
  MethodRun run{.protocol = {method, hyperparameters, 3, 2},
                .train = std::vector<int>(clients),
                .evaluated = {{clients, 0}, {clients + 1, kServer, true}},
                .key = {7}};
  std::iota(run.train.begin(), run.train.end(), 0);
  return plan.runs.emplace_back(run);
}

inline std::vector<float> tiny_start(int start = 0) {
  return initial_weights(tiny_graph(), RandomKey{5}.with(start));
}

}  // namespace fedbench
