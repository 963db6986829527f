#include "runtime/common_settings.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "kernels/variants.hpp"
#include "runtime/executor.hpp"

namespace fedbench {
namespace {

constexpr std::string_view kKernelKeys = "kernel.";

Schema kernel_schema() {
  Schema schema;
  for (const std::string_view op : op_names()) {
    Setting setting(fmt::format("{}{}", kKernelKeys, op), fmt::format("\"{}\"", kDefaultKernel),
                    "");
    setting.is_listed = false;
    schema.add({setting});
  }
  return schema;
}

}  // namespace

Schema common_schema() {
  // clang-format off
  return kernel_schema().add({
    Setting("seed", "0", "Every random choice follows from it.").range(0),
    Setting("precision", "'auto'", "auto is gpu_precision for CNNs on a GPU, and else fp32.")
        .one_of({"auto", "fp32", "tf32", "bf16"}),
    Setting("deterministic", "true", "false lets cuDNN take its fastest engines; runs may differ."),
    Setting("cuda_graphs", "true", "On a GPU, replay each training step as one CUDA graph."),
    Setting("threads_per_job", "1", "CPU threads in one job. Unlike --threads, it changes bits.")
        .range(1, 1024),
    Setting("checkpoint_seconds", "300.0", "The time between checkpoints; 0 takes every chance.")
        .range(0).operational(),
    Setting("record.names", "false", "true keeps image file names, and your name in paths.")
        .was("true"),
    Setting("run.recompute", "'auto'", "Recompute cheap activations; auto does if memory is short.")
        .one_of({"auto", "true", "false"}).operational(),
    Setting("run.collectives", "'auto'", "auto takes NCCL where each rank has its own GPU.")
        .one_of({"auto", "mpi", "nccl"}).operational(),
    Setting("run.placement", "'balanced'", "by_client pins client i to rank i modulo the ranks.")
        .one_of({"balanced", "by_client"}).operational(),
    Setting("run.deadline_seconds", "86400.0", "The longest wait for the work of other ranks.")
        .positive(1e9).operational(),
    Setting("run.heartbeat_seconds", "300.0", "A rank that is silent for so long ends the job.")
        .range(1, 1e9).operational(),
    Setting("run.jobs_per_gpu", "8", "The most jobs that a rank runs on its GPU at once.")
        .range(1, 64).operational()});
  // clang-format on
}

KernelChoice kernels_of(const Settings& settings) {
  KernelChoice choice;
  for (const auto& [key, held] : settings.entries()) {
    if (!key.starts_with(kKernelKeys) || settings.text(key) == kDefaultKernel) continue;
    choice[key.substr(kKernelKeys.size())] = settings.text(key);
  }
  return choice;
}

KernelChoice kernels_of(std::span<const std::string> assignments) {
  Settings settings(kernel_schema());
  for (const std::string& assignment : assignments) {
    if (!assignment.starts_with(kKernelKeys)) {
      throw InputError("--set takes only kernel.OP=NAME here, not \"{}\"", assignment);
    }
    settings.apply_assignment(assignment);
  }
  return kernels_of(settings);
}

Precision precision_of(const Settings& settings, DeviceKind device) {
  if (settings.text("precision") != "auto") return parse_precision(settings.text("precision"));
  const bool has_own = device == DeviceKind::cuda && settings.has("gpu_precision");
  return has_own ? parse_precision(settings.text("gpu_precision")) : Precision::fp32;
}

Machine with_settings(Machine machine, const Settings& settings) {
  machine.collectives = settings.text("run.collectives");
  machine.jobs_per_gpu = settings.integer("run.jobs_per_gpu");
  if (settings.text("run.placement") == "by_client") machine.placement = Placement::by_client;
  if (settings.has("run.image_memory_mib"))
    machine.image_bytes = 0x1p20 * settings.integer("run.image_memory_mib");
  return machine;
}

StreamOptions stream_options_of(const Settings& settings, const DeviceInfo& device, int ranks) {
  const std::string recompute = settings.text("run.recompute");
  const int jobs = ranks * settings.integer("run.jobs_per_gpu");
  return {.precision = precision_of(settings, device.kind),
          .deterministic = settings.flag("deterministic"),
          .cuda_graphs = settings.flag("cuda_graphs"),
          .threads = settings.integer("threads_per_job"),
          .kernels = kernels_of(settings),
          .recompute = recompute != "false",
          .ample_bytes = recompute == "auto" ? ample_bytes(device, jobs) : 0,
          .check_convolutions = true};
}

}  // namespace fedbench
