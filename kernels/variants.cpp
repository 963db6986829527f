#include "kernels/variants.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.hpp"

namespace fedbench {

void require_variants(const DeviceInfo& device, const KernelChoice& choice) {
  for (const auto& [op, name] : choice) {
    std::vector<std::string> known{std::string(kDefaultKernel)};
    if (const auto found = device.variants.find(op); found != device.variants.end()) {
      known.insert(known.end(), found->second.begin(), found->second.end());
    }
    if (std::ranges::count(known, name) > 0) continue;
    throw InputError("kernel.{} has no variant \"{}\" on {}: use {}", op, name,
                     name_of(device.kind), fmt::join(known, ", "));
  }
}

}  // namespace fedbench
