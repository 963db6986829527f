#include "kernels/cpu/cpu_device.hpp"

#include <fmt/format.h>
#include <hwy/highway.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "kernels/cpu/kernels.hpp"
#include "kernels/cpu/onednn.hpp"
#include "kernels/cpu/variant.hpp"
#include "kernels/host_device.hpp"

namespace fedbench {
namespace {

/// While it lives, this thread rounds subnormal results to zero. On x86 they cost a hundred cycles
/// each, and Adam's moments decay into them wherever a unit has died.
class FlushSubnormals {
#ifdef __x86_64__
 public:
  FlushSubnormals() { _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
  ~FlushSubnormals() { _MM_SET_FLUSH_ZERO_MODE(before_); }

 private:
  unsigned before_ = _MM_GET_FLUSH_ZERO_MODE();
#endif
};

/// These promise the same bits on every back end, subnormals included.
bool is_exact(const Op& op) {
  if (const auto* apply = std::get_if<op::ApplyUpdate>(&op)) {
    return apply->step.rule == ServerRule::average;
  }
  return std::holds_alternative<op::Vote>(op) || std::holds_alternative<op::EncodeUpdate>(op) ||
         std::holds_alternative<op::SumMlpUpdates>(op);
}

class CpuStream final : public HostStream {
 public:
  CpuStream(Device& device, const StreamOptions& options)
      : HostStream(device, options), onednn_(options.threads), variants_(options.kernels) {}

  void run(const Op& op) override {
    if (is_exact(op)) return dispatch(op);
    [[maybe_unused]] const FlushSubnormals flush;
    dispatch(op);
  }

 private:
  void dispatch(const Op& op) {
    if (variants_.run(op)) return;
    std::visit(
        [this](const auto& typed) {
          if constexpr (requires { onednn_.run(typed); }) {
            onednn_.run(typed);
          } else {
            cpu::run(typed);
          }
        },
        op);
  }

  cpu::OneDnn onednn_;
  cpu::Variant::Chosen variants_;
};

class CpuDevice final : public HostDevice {
 public:
  explicit CpuDevice(KernelChoice kernels)
      : HostDevice(
            {.kind = DeviceKind::cpu,
             .model = fmt::format("{}, {}", cpu::instruction_set(), cpu::OneDnn::instruction_set()),
             .precisions = {Precision::fp32},
             .libraries = {{"oneDNN", cpu::OneDnn::version()},
                           {"Highway", fmt::format("{}.{}.{}", HWY_MAJOR, HWY_MINOR, HWY_PATCH)}},
             .variants = cpu::Variant::names()}),
        kernels_(std::move(kernels)) {}

 private:
  std::unique_ptr<Stream> make_stream(const StreamOptions& options) override {
    return std::make_unique<CpuStream>(*this, with_kernels(options, kernels_));
  }

  KernelChoice kernels_;
};

}  // namespace

std::unique_ptr<Device> open_cpu_device(const KernelChoice& kernels) {
  return std::make_unique<CpuDevice>(kernels);
}

}  // namespace fedbench
