// A whole suite: each client sees a few points of a grid, and learns which lie inside a disc.
#include <fmt/format.h>

#include "core/error.hpp"
#include "federation/trainers/streaming_trainer.hpp"
#include "models/mlp.hpp"
#include "suites/averaging.hpp"
#include "suites/privacy_settings.hpp"
#include "suites/training_settings.hpp"

namespace {

using namespace fedbench;

constexpr int kSide = 16;
constexpr int kPoints = kSide * kSide;
constexpr int kPointsPerClient = 32;

/// From -1 to 1.
float coordinate(int index) { return 2.0F * static_cast<float>(index) / (kSide - 1) - 1; }

int label_of(int point) {
  return std::hypot(coordinate(point / kSide), coordinate(point % kSide)) < 0.85F ? 1 : 0;
}

/// A client's points follow from the key and its number, so any rank can make them.
class Observers final : public GeneratedClients {
 public:
  Observers(int clients, RandomKey key) : clients_(clients), key_(key) {}

  [[nodiscard]] std::int64_t clients() const override { return clients_; }
  [[nodiscard]] std::int32_t examples(std::int64_t /*client*/) const override {
    return kPointsPerClient;
  }
  [[nodiscard]] Size expected_size() const override {
    return {kPointsPerClient, 0, kPointsPerClient};
  }
  void append_examples(std::int64_t client, std::vector<std::int32_t>& list) const override {
    for (int draw = 0; draw < kPointsPerClient; ++draw) {
      const auto point = static_cast<int>(key_.with(client).below(kPoints, draw));
      list.push_back(2 * point + label_of(point));
    }
  }

 private:
  int clients_;
  RandomKey key_;
};

class DiscStudy final : public Study {
 public:
  explicit DiscStudy(RunContext& context) : context_(context) {
    if (!context.data.empty()) throw InputError("disc makes its own points: leave out --data");
    const Settings& settings = context.settings;
    const RandomKey key{settings.seed()};
    const int clients = settings.integer("clients");
    plan_.mlp = read_mlp(settings, 2);
    plan_.start = initial_mlp(plan_.mlp.shape, key.with("start"));
    for (int point = 0; point < kPoints; ++point) {
      plan_.features.insert(plan_.features.end(),
                            {coordinate(point / kSide), coordinate(point % kSide)});
    }
    plan_.protocols = read_protocols(settings, clients);
    for (const Protocol& protocol : plan_.protocols) {
      check_protocol(context, protocol, WeightLayout(plan_.mlp.shape), clients, clients);
    }
    plan_.federations = {{std::make_shared<Observers>(clients, key.with("points")),
                          key.with("order"), key.with("sampling"), key.with("privacy")}};
    plan_.labels = {"disc"};
  }

  std::unique_ptr<Algorithm> make_algorithm(Executor& executor) override {
    const auto report = [this](const StreamedRound& round) { record_round(round); };
    return std::make_unique<Simulation>(std::make_unique<StreamingTrainer>(plan_, report, executor),
                                        executor);
  }

  void describe() override {
    describe_protocols(context_, plan_.protocols);
    state_privacy(context_.record, plan_.protocols, "several methods taken together");
  }

 private:
  void record_round(const StreamedRound& round) const {
    double right = round.health == Health::ok ? 0 : NAN;
    for (int point = 0; point < kPoints; ++point) {
      if ((round.scores[point] > 0.5F) == (label_of(point) == 1)) ++right;
    }
    context_.record.results["grid"].append({{"method", plan_.protocols[round.protocol].method},
                                            {"round", round.round},
                                            {"status", name_of(round.health)},
                                            {"accuracy", right / kPoints}});
  }

  RunContext& context_;
  StreamingPlan plan_;
};

void declare(Schema& schema) {
  schema.add({Setting("clients", "20", "The clients of the federation.").range(1, 1e6)});
  declare_mlp(schema, "[16]", {.learning_rate = "0.02", .batch = "8", .epochs = "4"});
  declare_averaging(schema, "['fedavg']", "20");
}

std::string summarise(const Record& record) {
  if (!record.results.contains("grid")) return "";
  const Table& grid = record.table("grid");
  std::string text;
  for (const std::string& method : distinct(grid.texts("method"))) {
    text += fmt::format("{}: accuracy {:.3f} on the grid\n", method,
                        grid.where({{"method", method}}).reals("accuracy").back());
  }
  return text;
}

const Registry<Suite> kDisc({.name = "disc",
                             .summary = "Clients learn which points lie inside a disc",
                             .declare = declare,
                             .presets = {{"smoke", "# The defaults.\n"}},
                             .make = make_study<DiscStudy>,
                             .summarise = summarise});

}  // namespace
