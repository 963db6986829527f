#include "suites/strategies/study.hpp"

#include <fmt/format.h>

#include <memory>

#include "models/weights.hpp"
#include "suites/imaging/model_settings.hpp"
#include "suites/strategies/description.hpp"
#include "suites/strategies/forecast.hpp"
#include "suites/strategies/idle_settings.hpp"
#include "suites/strategies/results_writer.hpp"
#include "suites/strategies/summary.hpp"

namespace fedbench::strategies {
namespace {

constexpr const char* kStudy = "study";

std::unique_ptr<RoundLoop> start_loop(const Design& design, const Options& options,
                                      const RunContext& context, const double& step_work) {
  const RoundPlan& plan = design.plan;
  const RoundHooks hooks{
      .starting_weights =
          [&](int repeat) {
            return starting_weights(plan.graph, design.checkpoint,
                                    repeat_key(context, repeat).with("start"));
          },
      .save =
          [&](std::span<const float> weights) {
            return context.weights.put(to_safetensors(plan.graph, weights));
          },
      .advance = [&](double fraction) { context.progress.advance(fraction * step_work); }};
  // A checkpoint that does not fit the model is refused before an older record is replaced.
  context.world.together([&] {
    if (!design.checkpoint.empty()) hooks.starting_weights(0);
  });
  return std::make_unique<RoundLoop>(plan, options.resources, hooks, context.world, context.device,
                                     context.phases, context.checkpoints);
}

void run_study(RunContext& context) {
  PhaseLog& phases = context.phases;
  Checkpointer& checkpoints = context.checkpoints;
  phases.enter("scan");
  const Options options = read_options(context);
  refuse_idle_settings(options, context);
  context.world.set_deadline(options.deadline);
  const Design design = design_study(options, context, phases);
  if (!go_ahead(context, options, design)) return;
  double step_work = 0;
  const std::unique_ptr<RoundLoop> loop = start_loop(design, options, context, step_work);
  int step = checkpoints.resumes() ? static_cast<int>(checkpoints.load(kStudy).integer("step")) : 1;

  phases.enter("save");
  describe_study(design, options, context);
  for (const std::string& sentence : describe_recipe(context.settings)) context.note(sentence);
  context.note(loop->description());
  const bool writes = context.world.rank() == 0;
  ResultsWriter writer(design, context);
  writer.publish(context.record);
  checkpoints.on_save([&] {
    loop->save_state();
    if (!writes) return;
    writer.publish(context.record);
    Snapshot study;
    study.put_integer("step", step);
    checkpoints.put(kStudy, study);
  });
  context.begin();
  writer.take_up(context.record);

  while (!loop->done()) {
    phases.enter_round(step);
    step_work = loop->next_work();
    context.progress.begin(fmt::format("step {}, {} of {} runs finished", step, loop->runs_ended(),
                                       design.places.size()),
                           step_work, loop->work_left() - step_work);
    const std::vector<RoundReport> reports = loop->step();
    phases.enter("evaluate");
    for (const RoundReport& report : reports) {
      if (writes) writer.write(report);
    }
    context.flush_timing();
    ++step;
    if (!loop->done()) checkpoints.offer();
  }
  writer.publish(context.record);
}

}  // namespace

Suite suite() {
  return {.name = "strategies",
          .summary = "One CNN on uneven hospitals: FedAvg against FedProx, FedBN, FedYogi and more",
          .paper =
              "Federated Learning for Computer-Aided Diagnosis of Glaucoma Using Retinal Fundus "
              "Images",
          .run = run_study,
          .summarise = summarise};
}

}  // namespace fedbench::strategies
