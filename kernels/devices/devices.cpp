#include "kernels/devices/devices.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>

#include "kernels/cpu/cpu_device.hpp"
#include "kernels/cuda/module.hpp"
#include "kernels/error.hpp"

namespace fedbench {
namespace {

/// The module lies beside the program, or in lib/fedbench/ once installed. It is never unloaded.
void* load_cuda_module() {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const auto beside = folder / "libfedbench_cuda.so";
  const auto installed = folder.parent_path() / "lib/fedbench" / beside.filename();
  const auto& path = std::filesystem::exists(beside) ? beside : installed;
  if (!std::filesystem::exists(path)) {
    throw InputError(fmt::format("this build has no CUDA module ({} or {})", beside.string(),
                                 installed.string()));
  }
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (module == nullptr) {
    throw InputError(fmt::format("NVIDIA's libraries did not load: {}", dlerror()));
  }
  return module;
}

std::unique_ptr<Device> open_cuda_device(int local_rank, const KernelChoice& kernels) {
  auto* open =
      reinterpret_cast<decltype(&fedbench_open_cuda)>(cuda_module_function("fedbench_open_cuda"));
  return std::unique_ptr<Device>(open(local_rank, kernels));
}

}  // namespace

void* cuda_module_function(const char* name) {
  static void* const module = load_cuda_module();
  return dlsym(module, name);
}

VariantNames cuda_variants() {
  VariantNames names;
  reinterpret_cast<decltype(&fedbench_cuda_variants)>(
      cuda_module_function("fedbench_cuda_variants"))(names);
  return names;
}

ChosenDevice choose_device(std::string_view request, int local_rank, const KernelChoice& kernels) {
  if (request == "cpu") return {open_cpu_device(kernels), "as asked"};
  if (request != "cuda" && request != "auto") {
    throw InputError(fmt::format("unknown device \"{}\": use auto, cpu or cuda", request));
  }
  try {
    return {open_cuda_device(local_rank, kernels),
            request == "cuda" ? "as asked" : "a GPU is present"};
  } catch (const InputError& error) {
    if (request == "auto")
      return {open_cpu_device(kernels), fmt::format("no GPU: {}", error.what())};
    throw InputError(fmt::format("--device cuda needs a GPU, but {}", error.what()));
  }
}

}  // namespace fedbench
