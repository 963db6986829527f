#include "tests/support/cuda_host/on_stand_in.hpp"
#include "tests/support/expect_cases.hpp"
#include "tests/support/mlp_properties.hpp"

namespace fedbench {
namespace {

using CudaTrainer = OnStandIn;

TEST_F(CudaTrainer, MatchesTheReferenceOnRandomShapes) {
  for (const Order order : {Order::forward, Order::backward}) {
    cuda_host::order = order;
    expect_random_trainings_match_the_reference(*gpu->open_stream(), 16);
  }
}

TEST_F(CudaTrainer, KeepsAClientsBitsWhateverItsBatchMates) {
  expect_clients_ignore_their_batch_mates(*gpu->open_stream(), 4, 6);
}

TEST_F(CudaTrainer, GivesTheSameBitsOnAGpuWithLessSharedMemory) {
  const auto train = [&](int seed, int shared_bytes) {
    cuda_host::most_shared_bytes = shared_bytes;
    const auto stream = gpu->open_stream();
    const PreparedCase prepared = prepare(training_case(random_training(seed, 2)), *stream);
    const auto program = stream->compile({{prepared.op}});
    program->launch();
    program->launch();  // As a graph, whose capture must find the scratch memory allocated.
    return trained_model(*stream, std::get<op::TrainMlps>(prepared.op), 0);
  };
  for (int seed = 0; seed < 4; ++seed) {
    EXPECT_EQ(train(seed, 0), train(seed, cuda_host::kHopperSharedBytes)) << seed;
  }
}

}  // namespace
}  // namespace fedbench
