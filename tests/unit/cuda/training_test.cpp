#include <cmath>
#include <thread>

#include "kernels/cpu/cpu_device.hpp"
#include "kernels/reference/reference_device.hpp"
#include "models/weights.hpp"
#include "tests/support/cuda_host/on_stand_in.hpp"
#include "tests/support/pytorch_trace.hpp"
#include "tests/support/small_graphs.hpp"

namespace fedbench {
namespace {

constexpr int kBatch = 2;

struct Outcome {
  double loss = 0;
  std::vector<float> gradients;
  std::vector<float> weights;
  std::vector<float> probabilities;

  bool operator==(const Outcome&) const = default;
};

Outcome train_on(Device& device, const StreamOptions& options, const Graph& graph, int count,
                 const TrainingOptions& training = {.batch = kBatch}) {
  const auto stream = device.open_stream(options);
  const DeviceImages images = fixtures::random_images(*stream, count, graph.input_size());
  Network network(*stream, graph, training);
  network.set_weights(fixtures::random_weights(graph, RandomKey{1}));
  const double loss = network.train(images, fixtures::first_images(count), RandomKey{2});
  return {loss, training.keep_gradients ? network.gradients() : std::vector<float>(),
          network.weights(), network.predict(images, fixtures::first_images(count))};
}

/// The norm of the difference, over the norm of what is wanted.
double distance(const std::vector<float>& got, const std::vector<float>& wanted) {
  double apart = 0;
  double whole = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    apart += std::pow(got.at(i) - wanted[i], 2);
    whole += std::pow(wanted[i], 2);
  }
  return std::sqrt(apart / whole);
}

void expect_close(const Outcome& got, const Outcome& wanted, double tolerance) {
  EXPECT_NEAR(got.loss, wanted.loss, tolerance * wanted.loss);
  EXPECT_LT(distance(got.gradients, wanted.gradients), tolerance);
  EXPECT_LT(distance(got.weights, wanted.weights), tolerance);
  EXPECT_LT(distance(got.probabilities, wanted.probabilities), tolerance);
}

constexpr TrainingOptions kSgd{
    .batch = kBatch, .optimiser = OptimiserKind::sgd, .learning_rate = 0.01F, .momentum = 0.9F};

using CudaPyTorchTrace = OnStandIn;

TEST_F(CudaPyTorchTrace, IsFollowed) { fixtures::expect_pytorchs_trace(*gpu); }

class CudaArchitecture : public OnStandIn, public ::testing::WithParamInterface<Architecture> {
 protected:
  Graph graph = build_model({.architecture = std::string(GetParam().name),
                             .input_size = 1,
                             .width = 1e-3,
                             .dropout = 0.2F});
};

// The last feature maps are one pixel, and a batch norm over two values magnifies rounding until
// gradients differ by a hundredth. So this batch is larger.
TEST_P(CudaArchitecture, TakesTheStepThatTheCpuTakes) {
  TrainingOptions training = kSgd;
  training.batch = 6;
  expect_close(train_on(*gpu, {}, graph, training.batch, training),
               train_on(*open_cpu_device(), {}, graph, training.batch, training), 5e-3);
}

// A program's first launch is never replayed, so four steps have three replays.
TEST_P(CudaArchitecture, ReplaysThreeStepsBitForBitInTheOppositeOrder) {
  const StreamOptions eager{.precision = Precision::bf16, .cuda_graphs = false};
  const Outcome wanted = train_on(*gpu, eager, graph, 4 * kBatch);
  cuda_host::order = Order::backward;
  EXPECT_TRUE(train_on(*gpu, {.precision = Precision::bf16}, graph, 4 * kBatch) == wanted);
}

INSTANTIATE_TEST_SUITE_P(Each, CudaArchitecture, ::testing::ValuesIn(timm_architectures()),
                         [](const auto& test) { return std::string(test.param.name); });

using CudaFusion = OnStandIn;

TEST_F(CudaFusion, OfBiasAndReluGivesOneResultWithAndWithoutRecomputation) {
  const Graph graph = build_model({.architecture = "vgg16", .input_size = 32, .width = 1e-3});
  const auto stream = gpu->open_stream();
  const std::vector<Step> steps = Network(*stream, graph).training_steps();
  const auto is_fused = [](const Step& step) {
    return std::holds_alternative<op::ConvolutionBiasRelu>(step.op);
  };
  EXPECT_EQ(std::ranges::count_if(steps, is_fused), 13);
  EXPECT_TRUE(train_on(*gpu, {.precision = Precision::bf16}, graph, 3) ==
              train_on(*gpu, {.precision = Precision::bf16, .recompute = false}, graph, 3));
}

TEST_F(CudaFusion, NeverHidesADivergedModelBehindARelu) {
  for (const char* name : {"resnet18", "vgg16"}) {
    const Graph graph = build_model({.architecture = name, .input_size = 32, .width = 1e-3});
    const auto stream = gpu->open_stream();
    const DeviceImages images = fixtures::random_images(*stream, 2, 32);
    Network network(*stream, graph, {.batch = 2});
    const auto kernels_to_predict = [&](const std::vector<float>& weights, bool sound) {
      network.set_weights(weights);
      EXPECT_EQ(std::isfinite(network.predict(images, fixtures::first_images(2))[0]), sound)
          << name;
      const std::int64_t before = cuda_host::counts.kernels;
      network.predict(images, fixtures::first_images(2));
      return cuda_host::counts.kernels - before;
    };
    const std::vector<float> start = initial_weights(graph, {1});
    std::vector<float> one_nan = start;
    one_nan[0] = NAN;
    std::vector<float> huge = start;
    for (float& weight : std::span(huge).first(graph.filters_end)) weight *= 1e15F;
    const std::int64_t folded = kernels_to_predict(start, true);
    EXPECT_GT(kernels_to_predict(one_nan, false), folded);
    EXPECT_GT(kernels_to_predict(huge, false), folded);
    EXPECT_EQ(kernels_to_predict(start, true), folded);
  }
}

using CudaRandomGraphs = OnStandIn;

TEST_F(CudaRandomGraphs, TrainAsTheReferenceDoesInEachPrecision) {
  for (const auto& [precision, tolerance] :
       {std::pair{Precision::fp32, 1e-4}, {Precision::tf32, 5e-3}, {Precision::bf16, 2e-2}}) {
    for (std::uint64_t seed = 0; seed < 6; ++seed) {
      SCOPED_TRACE(std::string(name_of(precision)) + " " + std::to_string(seed));
      cuda_host::order = seed % 2 == 0 ? Order::forward : Order::backward;
      const Graph graph = fixtures::random_graph({seed}, false, seed % 3 == 2);
      expect_close(train_on(*gpu, {.precision = precision}, graph, 7, kSgd),
                   train_on(*open_reference_device(), {.precision = precision}, graph, 7, kSgd),
                   tolerance);
    }
  }
}

TEST_F(CudaRandomGraphs, SteppingFiltersOnTheSideStreamChangesNoBit) {
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    const Graph graph = fixtures::random_graph({seed}, true, seed % 3 == 2);
    const StreamOptions options{.precision = seed % 2 == 0 ? Precision::fp32 : Precision::bf16};
    TrainingOptions training = seed % 4 < 2 ? kSgd : TrainingOptions{.batch = kBatch};
    Outcome wanted = train_on(*gpu, options, graph, 5, training);
    wanted.gradients.clear();
    training.keep_gradients = false;
    cuda_host::order = seed < 4 ? Order::forward : Order::backward;
    EXPECT_TRUE(train_on(*gpu, options, graph, 5, training) == wanted) << seed;
  }
}

TEST_F(CudaRandomGraphs, ReplayedOnFourThreadsGiveTheBitsOfOneEagerJob) {
  const Graph graph = fixtures::random_graph({3}, true);
  const Outcome wanted = train_on(*gpu, {.cuda_graphs = false}, graph, 9);
  std::vector<std::jthread> jobs;
  jobs.reserve(4);
  for (int job = 0; job < 4; ++job) {
    jobs.emplace_back([&] { EXPECT_TRUE(train_on(*gpu, {}, graph, 9) == wanted); });
  }
}

}  // namespace
}  // namespace fedbench
