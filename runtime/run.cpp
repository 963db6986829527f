#include "runtime/run.hpp"

#include "core/error.hpp"
#include "runtime/runner.hpp"

namespace fedbench {

Record run(const RunOptions& options) {
  static World world;
  Runner runner(world);
  try {
    runner.execute(options);
  } catch (const std::exception& error) {
    const bool bad_input = dynamic_cast<const InputError*>(&error) != nullptr;
    if (world.rank() == 0) runner.record().fail(error.what(), bad_input);
    throw;
  }
  world.barrier();
  return std::move(runner.record().record());
}

}  // namespace fedbench
