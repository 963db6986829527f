#include "suites/micro/rank_device.hpp"

#include "core/error.hpp"

namespace fedbench::micro {

ChosenDevice open_rank_device(const World& world, std::string_view request,
                              const KernelChoice& kernels) {
  const std::string name = fmt::format("rank {} on {}", world.rank(), world.hosts()[world.rank()]);
  ChosenDevice chosen;
  world.together([&] {
    try {
      chosen = choose_device(request, world.local_rank(), kernels);
    } catch (const InputError& error) {
      if (world.size() == 1) throw;
      throw InputError("{}: {}", name, error.what());
    }
  });
  const bool on_cpu = chosen.device->info().kind == DeviceKind::cpu;
  if (world.all_agree(on_cpu)) return chosen;
  world.together([&] {
    if (!on_cpu) return;
    throw InputError(
        "only some ranks have a GPU, and {} has none ({}): give every rank one, or use --device "
        "cpu",
        name, chosen.reason);
  });
  return chosen;
}

}  // namespace fedbench::micro
