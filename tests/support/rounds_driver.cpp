// Runs the round loop, or a server alone, for the tests in Python:
//   rounds_driver DEVICE FOLDER mixed|full_batch
//   rounds_driver DEVICE FOLDER server METHOD [NAME VALUE]...
// All files in FOLDER are safetensors.
//
// The first form trains every method on the tiny federation. It prints a line for each model that
// a run leaves, or for its divergence: the method, the client, the model's file and a hash of all
// that the run reported. It also writes `start`, and `data` with each client's pixels and labels.
// The second reads `rounds`: start [values], trainable [1], images [rounds, clients] and changes
// [rounds, clients, values]. It writes the global model after each round to `globals`.
#include <fmt/format.h>

#include <fstream>

#include "core/sha256.hpp"
#include "datasets/images/images.hpp"
#include "models/safetensors.hpp"
#include "mpi/message.hpp"
#include "tests/support/lone_server.hpp"
#include "tests/support/test_machine.hpp"
#include "tests/support/tiny_federation.hpp"

namespace fedbench {
namespace {

namespace fs = std::filesystem;

/// Ranks and workers that have equal bytes may write one file at once, so it is never emptied.
void save(const fs::path& file, const std::string& bytes) {
  std::ofstream(file, std::ios::app).close();
  std::ofstream stream(file, std::ios::binary | std::ios::in);
  stream.exceptions(std::ios::failbit | std::ios::badbit);
  stream << bytes << std::flush;
}

/// SGD, because Adam turns the rounding in a gradient near zero into a whole step.
GraphPlan plan_of_every_method(bool mixed) {
  GraphPlan plan = mixed ? tiny_plan({3, 0, 6, 2, 4, 3}, 4) : tiny_plan({5, 12, 7, 9});
  plan.networks[0].training = {.batch = mixed ? 4 : 12,
                               .optimiser = OptimiserKind::sgd,
                               .learning_rate = 0.05F,
                               .momentum = 0.5F};
  const std::map<std::string_view, Hyperparameters> settings{
      {"fedprox", {{"mu", 2}}},
      {"fedavgm", {{"beta1", 0.9}}},
      {"fedadam", {{"eta", 0.01}, {"tau", 1e-3}, {"bias_correction", 1}}},
      {"fedadagrad", {{"eta", 0.01}, {"tau", 1e-3}}},
      {"trimmed_mean", {{"trim", 0.3}}}};
  for (const Method& method : Registry<Method>::all()) {
    MethodRun& run = add_run(plan, std::string(method.name));
    if (settings.contains(method.name)) run.protocol.hyperparameters = settings.at(method.name);
    run.protocol.faults = {.flip = {{2}}, .scaled = {{3}}, .scale = -2};
    if (!mixed) continue;
    run.protocol.participation = {0.8, 0.2};
    run.protocol.epochs = method.kind == MethodKind::strategy_by_epoch ? 1 : 2;
  }
  if (!mixed) return plan;
  add_run(plan, "fedyogi").protocol.privacy = {
      .clip = 0.1, .noise_multiplier = 0.5, .sampling_rate = 0.5};
  add_run(plan, "fedavg").protocol.faults = {.scaled = {{4}}, .scale = HUGE_VALF};
  return plan;
}

void save_inputs(const GraphPlan& plan, const fs::path& folder) {
  std::map<std::string, std::vector<float>> arrays;
  for (std::size_t shard = 0; shard < plan.shards.size(); ++shard) {
    const Images images =
        decode_images(plan.dataset, plan.shards[shard], plan.networks[0].graph.input_size());
    arrays[fmt::format("pixels{}", shard)].assign(images.pixels.begin(), images.pixels.end());
    arrays[fmt::format("labels{}", shard)].assign(images.labels.begin(), images.labels.end());
  }
  std::vector<NamedTensor> tensors;
  tensors.reserve(arrays.size());
  for (const auto& [name, values] : arrays) tensors.push_back({name, {std::ssize(values)}, values});
  save(folder / "data", write_safetensors(tensors));
  save(folder / "start", to_safetensors(plan.networks[0].graph, tiny_start()));
}

void drive_loop(const GraphPlan& plan, const fs::path& folder, const Machine& machine) {
  const World& world = machine.world;
  const auto save_model = [&](const Graph& graph, std::span<const float> weights) {
    const std::string bytes = to_safetensors(graph, weights);
    std::string hash = Sha256().add(bytes).finish();
    save(folder / hash, bytes);
    return hash;
  };
  std::vector<std::string> reported(plan.runs.size());
  const auto print = [&](const RoundReport& report) {
    std::string& all = reported[report.run];
    all += fmt::format("{} {}", report.round, report.usage.bytes_to_server);
    for (const ClientReport& client : report.trained)
      all += fmt::format(" {} {}", client.client, client.loss);
    for (const ShardScore& score : report.scores)
      all += std::to_string(score.model) + to_bytes(score.probabilities);
    if (!report.last || world.rank() != world.size() - 1) return;
    const std::string hash = Sha256().add(all).finish();
    const std::string& method = plan.runs[report.run].protocol.method;
    if (report.health != Health::ok)
      fmt::print("{} {} {} {}\n", method, kServer, name_of(report.health), hash);
    for (const SavedModel& model : report.models)
      fmt::print("{} {} {} {}\n", method, model.client, model.hash, hash);
  };
  Executor executor(machine);
  Simulation simulation(std::make_unique<GraphTrainer>(
                            plan, GraphHooks{tiny_start, save_model, print}, executor, HUGE_VAL),
                        executor);
  while (!simulation.done()) simulation.step();
  if (world.rank() == 0) save_inputs(plan, folder);
}

void drive_server(std::span<const std::string> words, const fs::path& folder, const World& world,
                  Device& device) {
  Hyperparameters given;
  for (std::size_t i = 1; i + 1 < words.size(); i += 2) given[words[i]] = std::stod(words[i + 1]);
  const Method& method = find_method(words.front());
  const std::unique_ptr<Strategy> strategy = method.make(method.completed(given));

  SafetensorsFile file(folder / "rounds");
  const std::vector<float> images = file.read("images");
  const std::vector<float> changes = file.read("changes");
  const std::vector<std::int64_t> shape = file.entries().at("changes").shape;
  const std::int64_t clients = shape.at(1);
  const Graph graph{.trainable_end = static_cast<std::int64_t>(file.read("trainable").at(0)),
                    .size = shape.at(2)};
  LoneServer server(graph, *strategy, file.read("start"), world, device);

  std::vector<float> globals;
  for (std::int64_t round = 0; round < shape[0]; ++round) {
    const auto model_of = [&](int client) {
      std::vector<float> model = server.global();
      const float* change = &changes[(round * clients + client) * graph.size];
      for (float& value : model) value += *change++;
      return model;
    };
    if (!server.round(std::span(images).subspan(round * clients, clients), model_of)) {
      throw std::runtime_error("the model diverged");
    }
    std::ranges::copy(server.global(), std::back_inserter(globals));
  }
  const NamedTensor all{"globals", {shape[0], graph.size}, globals};
  save(folder / "globals", write_safetensors({&all, 1}));
}

}  // namespace
}  // namespace fedbench

int main(int count, char** arguments) {
  using namespace fedbench;
  World world;
  try {
    const std::vector<std::string> words(arguments, arguments + count);
    const TestMachine chosen(world, 1, words.at(1));
    if (words.at(3) == "server") {
      drive_server(std::span(words).subspan(4), words[2], world, *chosen.device);
    } else {
      drive_loop(plan_of_every_method(words[3] == "mixed"), words[2], chosen.machine);
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "rounds_driver: %s\n", error.what());
    World::abort(1);
  }
}
