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
#include "kernels/devices/devices.hpp"
#include "models/safetensors.hpp"
#include "mpi/message.hpp"
#include "tests/rounds/lone_server.hpp"
#include "tests/rounds/tiny_federation.hpp"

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
RoundPlan plan_of_every_method(bool mixed) {
  RoundPlan plan = mixed ? tiny_plan({3, 0, 6, 2, 4, 3}, 4) : tiny_plan({5, 12, 7, 9});
  plan.training = {.batch = mixed ? 4 : 12,
                   .optimiser = OptimiserKind::sgd,
                   .learning_rate = 0.05F,
                   .momentum = 0.5F};
  const std::map<std::string_view, Hyperparameters> settings{
      {"fedprox", {{"mu", 2}}},
      {"fedavgm", {{"beta1", 0.9}}},
      {"fedadam", {{"eta", 0.01}, {"tau", 1e-3}, {"bias_correction", 1}}},
      {"fedadagrad", {{"eta", 0.01}, {"tau", 1e-3}}},
      {"trimmed_mean", {{"trim", 0.3}}}};
  for (const Method& method : methods()) {
    MethodRun& run = add_run(plan, std::string(method.name));
    if (settings.contains(method.name)) run.hyperparameters = settings.at(method.name);
    run.faults = {{.client = 2, .flip_labels = true}, {.client = 3, .scale = -2}};
    if (!mixed) continue;
    run.participation = {0.8, 0.2};
    run.epochs = method.kind == MethodKind::strategy_by_epoch ? 1 : 2;
  }
  if (!mixed) return plan;
  add_run(plan, "fedyogi").privacy = {.clip = 0.1, .noise_multiplier = 0.5, .sampling_rate = 0.5};
  add_run(plan, "fedavg").faults = {{.client = 4, .scale = 1e30F}};
  return plan;
}

void save_inputs(const RoundPlan& plan, const fs::path& folder) {
  std::map<std::string, std::vector<float>> arrays;
  for (std::size_t shard = 0; shard < plan.shards.size(); ++shard) {
    const Images images = decode_images(plan.dataset, plan.shards[shard], plan.graph.input_size());
    arrays[fmt::format("pixels{}", shard)].assign(images.pixels.begin(), images.pixels.end());
    arrays[fmt::format("labels{}", shard)].assign(images.labels.begin(), images.labels.end());
  }
  std::vector<NamedTensor> tensors;
  tensors.reserve(arrays.size());
  for (const auto& [name, values] : arrays) tensors.push_back({name, {std::ssize(values)}, values});
  save(folder / "data", write_safetensors(tensors));
  save(folder / "start", to_safetensors(plan.graph, tiny_start()));
}

void drive_loop(const RoundPlan& plan, const fs::path& folder, const World& world, Device& device) {
  const auto save_model = [&](std::span<const float> weights) {
    const std::string bytes = to_safetensors(plan.graph, weights);
    std::string hash = Sha256().add(bytes).finish();
    save(folder / hash, bytes);
    return hash;
  };
  PhaseLog phases("start");
  Checkpointer checkpoints(world, phases);
  RoundLoop loop(plan, {.jobs_per_gpu = 2}, {tiny_start, save_model}, world, device, phases,
                 checkpoints);
  std::vector<MessageWriter> reported(plan.runs.size());
  while (!loop.done()) {
    for (const RoundReport& report : loop.step()) {
      MessageWriter& all = reported[report.run].write(report.round, report.bytes_to_server);
      for (const ClientTraining& client : report.trained) all.write(client.client, client.loss);
      for (const ShardScore& score : report.scores) all.write(score.model, score.probabilities);
      if (!report.last || world.rank() != world.size() - 1) continue;
      const std::string hash = Sha256().add(all.bytes()).finish();
      const std::string& method = plan.runs[report.run].method;
      if (report.diverged) fmt::print("{} {} diverged {}\n", method, kServer, hash);
      for (const SavedModel& model : report.models) {
        fmt::print("{} {} {} {}\n", method, model.client, model.hash, hash);
      }
    }
  }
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
  const Graph graph{.trainable_end = static_cast<std::int64_t>(file.read("learnt").at(0)),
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
  const World world;
  try {
    const std::vector<std::string> words(arguments, arguments + count);
    const ChosenDevice chosen = choose_device(words.at(1), world.local_rank());
    if (words.at(3) == "server") {
      drive_server(std::span(words).subspan(4), words[2], world, *chosen.device);
    } else {
      drive_loop(plan_of_every_method(words[3] == "mixed"), words[2], world, *chosen.device);
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "rounds_driver: %s\n", error.what());
    World::abort(1);
  }
}
