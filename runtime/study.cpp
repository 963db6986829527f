#include "runtime/study.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/common_settings.hpp"

namespace fedbench {

Schema Suite::schema() const {
  Schema all = common_schema();
  declare(all);
  return all;
}

Settings Suite::settings(std::string_view preset) const {
  const auto found = std::ranges::find(presets, preset, &Preset::name);
  if (found == presets.end()) {
    throw InputError("{} has no preset \"{}\": use {}", name, preset,
                     fmt::join(presets | std::views::transform(&Preset::name), ", "));
  }
  Settings result(schema());
  result.apply_toml(found->toml, "preset " + found->name);
  return result;
}

Estimate estimate_run(Study& study, const Machine& machine, const Layout& layout, bool whole) {
  PhaseLog phases;
  Checkpointer checkpoints(machine.world, phases);
  Progress silent;
  Estimate estimate;
  Executor executor({machine.world,
                     machine.device,
                     phases,
                     checkpoints,
                     silent,
                     layout,
                     machine.stream_options,
                     {},
                     machine.collectives,
                     machine.jobs_per_gpu,
                     machine.placement,
                     machine.image_bytes},
                    &estimate);
  const std::unique_ptr<Algorithm> algorithm = study.make_algorithm(executor);
  for (bool first = true; !algorithm->done() && (whole || first); first = false) algorithm->step();
  return estimate;
}

bool run_rounds(Study& study, RunContext& context, const std::function<void()>& begin) {
  PhaseLog& phases = context.phases;
  const bool writes = context.world.rank() == 0;
  Executor executor(context);
  const std::unique_ptr<Algorithm> algorithm = study.make_algorithm(executor);
  phases.enter("save");
  study.describe();
  context.note(executor.description());
  context.checkpoints.on_save([&] {
    algorithm->save();
    if (writes) study.publish();
  });
  begin();

  while (!algorithm->done()) {
    phases.enter_round(algorithm->round());
    algorithm->step();
    context.progress.end();
    phases.enter("save");
    if (algorithm->done()) break;
    if (phases.ends_span(context.world)) phases.flush(context.world, context.record.measurements);
    context.checkpoints.offer();
  }
  if (algorithm->is_extendable()) context.checkpoints.take();
  if (writes) study.publish();
  if (writes) study.finish();
  phases.flush(context.world, context.record.measurements);
  return algorithm->is_extendable();
}

}  // namespace fedbench
