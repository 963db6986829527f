// The device of each rank of `score`, `bench` and `verify`.
#pragma once

#include <string_view>

#include "kernels/devices/devices.hpp"
#include "mpi/world.hpp"

namespace fedbench::micro {

/// choose_device on every rank. If a rank cannot open its device, or lacks the GPU that others
/// have, all throw an InputError that names it and its host.
ChosenDevice open_rank_device(const World& world, std::string_view request,
                              const KernelChoice& kernels = {});

}  // namespace fedbench::micro
