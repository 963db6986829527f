#include <csignal>

#include "cli/commands.hpp"
#include "suites/micro/micro.hpp"

namespace fedbench {

bool bench_command(const BenchOptions& options, const World& world) {
  // There is no checkpoint to wait for.
  for (const int stop : {SIGINT, SIGTERM}) std::signal(stop, SIG_DFL);
  return micro::run(world, options);
}

}  // namespace fedbench
