#pragma once

#include <gtest/gtest.h>

#include "core/error.hpp"
#include "kernels/devices/devices.hpp"
#include "mpi/collectives.hpp"
#include "tests/support/test_world.hpp"

namespace fedbench {

/// Takes a GPU where there is one, and then NCCL wherever it can be used, even on one rank.
class OnAnyDevice : public testing::Test {
 protected:
  [[nodiscard]] bool lone_rank_with_nccl() const {
    if (world_.size() > 1 || device_->info().kind != DeviceKind::cuda) return false;
    try {
      return module_function(Module::nccl, "fedbench_open_nccl") != nullptr;
    } catch (const InputError&) {
      return false;
    }
  }

  World& world_ = test_world();
  std::unique_ptr<Device> device_ = choose_device("auto", world_.local_rank()).device;
  std::unique_ptr<Stream> stream_ = device_->open_stream();
  ChosenCollectives server_ =
      choose_collectives(lone_rank_with_nccl() ? "nccl" : "auto", world_, *device_);
};

}  // namespace fedbench
