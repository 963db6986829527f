// Variants are alternative kernels for an op. Each registers itself: see docs/tutorial-kernel.md.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "kernels/device.hpp"

namespace fedbench {

/// The kernel that runs where no other is chosen. A variant of this name takes its place.
inline constexpr std::string_view kDefaultKernel = "default";

/// The names of all ops, in the order of Op's alternatives.
std::span<const std::string_view> op_names();

/// Throws InputError, naming the choices, for a variant that the device lacks.
void require_variants(const DeviceInfo& device, const KernelChoice& choice);

/// Constructing one registers a variant with the back end whose kernels take (Context..., op).
template <class... Context>
class BasicVariant {
 public:
  /// Runs the op and returns true, or returns false to leave it to the built-in kernel.
  using Kernel = std::function<bool(const Context&..., const Op&)>;

  /// With `accepts`, the variant runs only the ops for which that is true.
  template <class Typed>
  BasicVariant(const std::string& name, void (*run)(const Context&..., const Typed&),
               bool (*accepts)(const Typed&) = nullptr) {
    const Kernel kernel = [run, accepts](const Context&... context, const Op& op) {
      const auto& typed = std::get<Typed>(op);
      if (accepts != nullptr && !accepts(typed)) return false;
      run(context..., typed);
      return true;
    };
    if (!table()[std::string(name_of(Typed{}))].emplace(name, kernel).second) {
      throw std::logic_error("two variants of one op are named " + name);
    }
  }

  static VariantNames names() {
    VariantNames all;
    for (const auto& [op, kernels] : table()) {
      for (const auto& kernel : kernels) {
        if (kernel.first != kDefaultKernel) all[op].push_back(kernel.first);
      }
    }
    return all;
  }

  /// The variants chosen for one stream, indexed by Op::index().
  class Chosen {
   public:
    explicit Chosen(const KernelChoice& choice) {
      for (const std::string_view name : op_names()) {
        const std::string op(name);
        kernels_.push_back(
            find(op, choice.contains(op) ? choice.at(op) : std::string(kDefaultKernel)));
      }
    }
    /// Whether a variant is chosen for this kind of op.
    [[nodiscard]] bool has(const Op& op) const { return kernels_[op.index()] != nullptr; }
    /// Runs the op with its chosen variant. Returns false if there is none, or it declines the op.
    [[nodiscard]] bool run(const Context&... context, const Op& op) const {
      const Kernel* kernel = kernels_[op.index()];
      return kernel != nullptr && (*kernel)(context..., op);
    }

   private:
    std::vector<const Kernel*> kernels_;
  };

 private:
  /// The registry, by op and variant name. It changes only before main, or while the module loads.
  static auto& table() {
    static std::map<std::string, std::map<std::string, Kernel>> kernels;
    return kernels;
  }

  static const Kernel* find(const std::string& op, const std::string& name) {
    const auto kernels = table().find(op);
    if (kernels == table().end() || !kernels->second.contains(name)) return nullptr;
    return &kernels->second.at(name);
  }
};

/// Returns `options`, with the device's choice of kernel for each op that they do not name.
inline StreamOptions with_kernels(StreamOptions options, KernelChoice of_device) {
  options.kernels.merge(of_device);
  return options;
}

}  // namespace fedbench
