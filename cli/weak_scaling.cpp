#include "cli/weak_scaling.hpp"

#include <fmt/format.h>

#include "core/settings.hpp"
#include "record/record.hpp"
#include "record/record_claim.hpp"

namespace fedbench {

void resolve_weak_scaling(RunOptions& options, const World& world) {
  if (!options.weak) return;
  int ranks = options.planned_ranks > 0 ? options.planned_ranks : world.size();
  world.together([&] {
    if (world.rank() != 0 || !options.resume || !has_content(latest_record(options.out))) return;
    const Settings recorded(read_record(latest_record(options.out)).config);
    ranks = recorded.integer("scale.ranks");
  });
  options.assignments.insert(options.assignments.begin(),
                             world.broadcast_text(fmt::format("scale.ranks={}", ranks)));
}

}  // namespace fedbench
