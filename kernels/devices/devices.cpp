#include "kernels/devices/devices.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>

#include "core/error.hpp"
#include "core/install_folders.hpp"
#include "kernels/cpu/cpu_device.hpp"
#include "kernels/cuda/module.hpp"

namespace fedbench {
namespace {

/// The modules lie together, beside the program or else beside the library. Neither is unloaded.
void* load_module(Module which) {
  constexpr const char* kCuda = "libfedbench_cuda.so";
  const bool cuda = which == Module::cuda;
  const auto folder =
      std::filesystem::exists(program_folder() / kCuda) ? program_folder() : library_folder();
  const auto path = folder / (cuda ? kCuda : "libfedbench_nccl.so");
  if (!std::filesystem::exists(path)) {
    throw InputError(
        "this build has no {} module ({}): build it where NVIDIA's libraries are installed",
        cuda ? "CUDA" : "NCCL", path.string());
  }
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (module == nullptr) {
    throw InputError("NVIDIA's libraries did not load ({}): add their folder to LD_LIBRARY_PATH",
                     dlerror());
  }
  return module;
}

/// Asks the driver directly, which works with any version and even if our module does not load.
/// GPUs that Slurm or CUDA_VISIBLE_DEVICES hides do not count.
bool driver_sees_a_gpu() {
  constexpr int kStubLibrary = 34;  // CUDA_ERROR_STUB_LIBRARY
  constexpr int kNoDevice = 100;    // CUDA_ERROR_NO_DEVICE
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (driver == nullptr) return false;
  auto* initialise = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
  const int status = initialise == nullptr ? kStubLibrary : initialise(0);
  return status != kStubLibrary && status != kNoDevice;
}

std::unique_ptr<Device> open_cuda_device(int local_rank, const KernelChoice& kernels) {
  try {
    auto* open = reinterpret_cast<decltype(&fedbench_open_cuda)>(
        module_function(Module::cuda, "fedbench_open_cuda"));
    return std::unique_ptr<Device>(open(local_rank, kernels));
  } catch (const InputError& error) {
    if (dynamic_cast<const UnusableGpu*>(&error) == nullptr && !driver_sees_a_gpu()) throw;
    throw UnusableGpu(
        fmt::format("this machine has a GPU, but {}. To run on the CPU instead, give --device cpu",
                    error.what()));
  }
}

}  // namespace

void* module_function(Module module, const char* name) { return dlsym(load_module(module), name); }

VariantNames cuda_variants() {
  VariantNames names;
  reinterpret_cast<decltype(&fedbench_cuda_variants)>(
      module_function(Module::cuda, "fedbench_cuda_variants"))(names);
  return names;
}

ChosenDevice choose_device(std::string_view request, int local_rank, const KernelChoice& kernels) {
  if (request == "cpu") return {open_cpu_device(kernels), "as asked"};
  if (request != "cuda" && request != "auto") {
    throw InputError("unknown device \"{}\": use auto, cpu or cuda", request);
  }
  try {
    return {open_cuda_device(local_rank, kernels),
            request == "cuda" ? "as asked" : "a GPU is present"};
  } catch (const UnusableGpu&) {
    throw;
  } catch (const InputError& error) {
    if (request == "auto")
      return {open_cpu_device(kernels), fmt::format("no GPU: {}", error.what())};
    throw InputError("--device cuda needs a GPU, but {}", error.what());
  }
}

ChosenDevice gpu_if_usable() {
  try {
    ChosenDevice chosen = choose_device("auto");
    if (chosen.device->info().kind != DeviceKind::cuda) chosen.device.reset();
    return chosen;
  } catch (const UnusableGpu& error) {
    return {nullptr, error.what()};
  }
}

}  // namespace fedbench
