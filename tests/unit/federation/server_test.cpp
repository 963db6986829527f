// The server's side of the interface, as someone's own strategy meets it.
#include <limits>
#include <stdexcept>

#include "tests/support/lone_server.hpp"
#include "tests/support/run_plan.hpp"

namespace fedbench {
namespace {

using Aggregate = std::function<void(ServerContext&)>;

class OwnStrategy final : public Strategy {
 public:
  OwnStrategy(StrategyNeeds needs, Aggregate aggregate)
      : needs_(std::move(needs)), aggregate_(std::move(aggregate)) {}
  StrategyNeeds declare(const WeightLayout& /*layout*/) override { return needs_; }
  void aggregate(ServerContext& server) const override { aggregate_(server); }

 private:
  StrategyNeeds needs_;
  Aggregate aggregate_;
};

/// Client i has i + 1 images, and all its model's values are values[i]. NaN if it diverges.
float after_a_round(Strategy& strategy, const std::vector<float>& values) {
  const Graph graph{.trainable_end = 16, .size = 32};
  const auto device = choose_device("cpu").device;
  LoneServer server(graph, strategy, Weights(32), test_world(), *device);
  std::vector<float> images(values.size());
  std::iota(images.begin(), images.end(), 1);
  if (!server.round(images, [&](int client) { return Weights(32, values[client]); })) return NAN;
  EXPECT_THAT(server.global(), testing::Each(server.global().front()));
  return server.global().front();
}

float after_a_round(const StrategyNeeds& needs, const Aggregate& aggregate) {
  OwnStrategy strategy(needs, aggregate);
  return after_a_round(strategy, {6, 12, 18});
}

float after_a_round(const char* name, const Hyperparameters& given, const Weights& values) {
  const Method& method = find_method(name);
  return after_a_round(*method.make(method.completed(given)), values);
}

TEST(Server, AveragesHeldModelsAsItDoesSummedOnes) {
  const Aggregate mean = [](ServerContext& server) { server.average({}, {}); };
  EXPECT_EQ(after_a_round({}, mean), 14);
  EXPECT_EQ(after_a_round({.every_model = true}, mean), 14);
  EXPECT_EQ(
      after_a_round({.every_model = true},
                    [](ServerContext& server) { server.average_with(std::vector{3., 0., 1.}); }),
      9);
}

TEST(Server, RobustStrategiesPassOverAModelThatIsNotANumber) {
  const Weights values{1, NAN, 2, 4, -30};
  EXPECT_EQ(after_a_round("median", {}, values), 2);
  EXPECT_FLOAT_EQ(after_a_round("trimmed_mean", {}, values), 7.0F / 3);
  EXPECT_EQ(after_a_round("krum", {{"tolerated", 1}}, values), 2);
  EXPECT_EQ(after_a_round("krum", {{"tolerated", 1}, {"keep", 2}}, values), 1.75F);
  EXPECT_EQ(after_a_round("krum", {}, {5}), 5);
  EXPECT_THAT(after_a_round("fedavg", {}, values), testing::IsNan());
  EXPECT_THAT(after_a_round("median", {}, {1, NAN}), testing::IsNan());
}

TEST(Server, AModelThatAStrategyRuinsHasDiverged) {
  const Aggregate ruin = [](ServerContext& server) {
    server.ops().write(server.global(), Weights(32, std::numeric_limits<float>::infinity()));
  };
  EXPECT_THAT(after_a_round({}, ruin), testing::IsNan());
}

TEST(Server, MisuseOfTheInterfaceIsAnError) {
  const StrategyNeeds all{.every_model = true};
  const std::vector<std::pair<StrategyNeeds, Aggregate>> misuses{
      {{}, [](auto& server) { server.trimmed_mean(0); }},
      {{}, [](auto& server) { server.average({ServerRule::adam}, {}); }},
      {{}, [](auto& server) { server.add_payloads(0, server.global()); }},
      {{}, [](auto& server) { server.ops().zero(server.global().part({24, 16})); }},
      {{}, [](auto& server) { server.ops().copy(server.global(), server.global().part({0, 8})); }},
      {{},
       [](auto& server) {
         server.average({}, {});
         server.average({}, {});
       }},
      {all, [](auto& server) { server.trimmed_mean(2); }},
      {all, [](auto& server) { server.average_with(std::vector{1., -1., 1.}); }},
      {all, [](auto& server) { server.average_with(std::vector{1.}); }}};
  for (const auto& [needs, aggregate] : misuses) {
    EXPECT_THROW(after_a_round(needs, aggregate), std::logic_error);
  }
}

}  // namespace
}  // namespace fedbench
