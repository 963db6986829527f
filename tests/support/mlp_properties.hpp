// What the batched trainer promises on every back end.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "kernels/verify/mlp_cases.hpp"
#include "kernels/verify/verify.hpp"

namespace fedbench {

/// Odd seeds give narrow networks, which each back end treats apart. Adam's epsilon is large, so
/// that it does not magnify the rounding of a gradient near zero.
inline MlpTraining random_training(int seed, int clients) {
  const RandomKey key = RandomKey{}.with(seed);
  std::uint64_t draws = 0;
  const auto up_to = [&](int most) { return 1 + static_cast<int>(key.below(most, draws++)); };
  MlpShape shape{.layers = up_to(4)};
  for (int l = 0; l < shape.layers; ++l) shape.widths[l] = up_to(seed % 2 == 1 ? 12 : 50);
  shape.widths[shape.layers] = 1;
  const MlpSchedule schedule{.batch = up_to(40), .epochs = up_to(2), .epsilon = 1e-3F};
  std::vector<int> counts{up_to(3 * schedule.batch)};
  while (std::ssize(counts) < clients) counts.push_back(up_to(3 * schedule.batch) - 1);
  return {"seed_" + std::to_string(seed), Tier::thorough, shape, schedule, counts};
}

inline void expect_random_trainings_match_the_reference(Stream& stream, int seeds) {
  for (int seed = 0; seed < seeds; ++seed) {
    const Verdict verdict = check_case(training_case(random_training(seed, 3)), stream);
    EXPECT_TRUE(verdict.passed()) << "seed " << seed << ": " << verdict.failure;
  }
}

/// Each client trains among the others, some of which start from NaN, and then alone.
inline void expect_clients_ignore_their_batch_mates(Stream& stream, int seeds, int clients) {
  for (int seed = 0; seed < seeds; ++seed) {
    const PreparedCase prepared = prepare(training_case(random_training(seed, clients)), stream);
    const auto& op = std::get<op::TrainMlps>(prepared.op);
    const std::vector<MlpClient> all = to_host(stream, op.clients, clients);
    const std::vector<float> broken(op.shape.size(), std::numeric_limits<float>::quiet_NaN());
    stream.upload(const_cast<float*>(op.models) + all[0].start * broken.size(), broken.data(),
                  sizeof(float) * broken.size());
    stream.run(op);
    EXPECT_TRUE(std::isnan(trained_model(stream, op, 0)[0]));
    for (int client = 0; client < clients; ++client) {
      if (all[client].start == all[0].start) continue;
      const std::vector<float> together = trained_model(stream, op, client);
      const op::TrainMlps alone = only_client(op, client);
      stream.fill(alone.trained, 0, sizeof(float) * op.shape.size());
      stream.run(alone);
      EXPECT_EQ(trained_model(stream, op, client), together) << seed << ", client " << client;
    }
  }
}

}  // namespace fedbench
