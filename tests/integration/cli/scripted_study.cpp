// Takes the ensemble study's place in a copy of the program, to fail or stall where a test says:
// FAULT="KIND MOMENT RANK..."
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <thread>

#include "core/error.hpp"
#include "mpi/world.hpp"
#include "runtime/study.hpp"

namespace fedbench {
namespace {

void meet_fault(std::string_view now, const World& world) {
  const char* script = std::getenv("FAULT");
  std::istringstream words(script == nullptr ? "" : script);
  std::string kind;
  std::string moment;
  words >> kind >> moment;
  for (int rank = 0; moment == now && words >> rank;) {
    if (rank != world.rank()) continue;
    if (kind == "input") throw InputError("scripted fault");
    if (kind == "check") throw CheckFailed("scripted fault");
    if (kind == "crash") throw std::runtime_error("scripted fault");
    std::cerr << "stalled\n";
    std::cin.get();
  }
  world.barrier();
}

struct LastStep final : Algorithm {
  explicit LastStep(RunContext& run) : context(run) {}

  [[nodiscard]] bool done() const override { return ended; }
  [[nodiscard]] int round() const override { return 1; }
  void step() override {
    context.world.barrier();
    meet_fault("late", context.world);
    const std::string weights = context.weights.put(std::to_string(context.settings.seed()));
    if (std::getenv("LOSE_WEIGHTS") != nullptr)
      std::filesystem::remove(context.weights.checked_file(weights));
    add_final_model(context.record, {.method = "scripted", .sha256 = weights});
    ended = true;
  }
  void save() override {}

  RunContext& context;
  bool ended = false;
};

struct ScriptedStudy final : Study {
  explicit ScriptedStudy(RunContext& run) : context(run) {
    meet_fault("early", context.world);
    context.progress.begin("round 1", 2);
    std::this_thread::sleep_for(std::chrono::milliseconds(110));
    context.progress.advance(1);
    context.record.results["steps"].append(
        {{"seed", context.settings.seed()}, {"name", "a\"\xE9\x1B"}});
    context.record.notes = {"a note \x1B[2J"};
  }

  std::unique_ptr<Algorithm> make_algorithm(Executor& executor) override {
    auto step = std::make_unique<LastStep>(context);
    step->ended = executor.dry();
    return step;
  }

  RunContext& context;
};

// The library's suites are registered before the program's statics are made.
[[maybe_unused]] const auto kReplaced = const_cast<Suite&>(find_suite("ensemble")).make =
    make_study<ScriptedStudy>;

}  // namespace
}  // namespace fedbench
