// What a runner gives a study, with no record or checkpoint behind it.
#pragma once

#include "kernels/devices/devices.hpp"
#include "runtime/executor.hpp"

namespace fedbench {

struct TestMachine {
  explicit TestMachine(World& ranks, int threads = 1, const std::string& device_name = "cpu")
      : device(choose_device(device_name, ranks.local_rank()).device),
        checkpoints(ranks, phases),
        machine{ranks,       *device,  phases,
                checkpoints, progress, {ranks.size(), threads, device->info()}} {
    machine.jobs_per_gpu = 2;
  }

  std::unique_ptr<Device> device;
  PhaseLog phases;
  Checkpointer checkpoints;
  Progress progress;
  Machine machine;
};

}  // namespace fedbench
