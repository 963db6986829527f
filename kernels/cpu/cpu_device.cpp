#include "kernels/cpu/cpu_device.hpp"

#include <fmt/format.h>
#include <hwy/highway.h>

#include "kernels/cpu/convolution/fusion.hpp"
#include "kernels/cpu/convolution/planes.hpp"
#include "kernels/cpu/kernels.hpp"
#include "kernels/cpu/onednn.hpp"
#include "kernels/cpu/pages.hpp"
#include "kernels/cpu/subnormals.hpp"
#include "kernels/cpu/variant.hpp"
#include "kernels/formulas.hpp"
#include "kernels/host_device.hpp"

namespace fedbench {
namespace {

/// Whether the op promises the same bits on every back end, so that subnormals must not be flushed.
bool is_exact(const Op& op) {
  if (const auto* apply = std::get_if<op::ApplyUpdate>(&op)) {
    return apply->step.rule == ServerRule::average;
  }
  return std::holds_alternative<op::Vote>(op) || std::holds_alternative<op::EncodeUpdate>(op) ||
         std::holds_alternative<op::SumMlpUpdates>(op) ||
         std::holds_alternative<op::KeepLargest>(op) || std::holds_alternative<op::Quantise>(op) ||
         std::holds_alternative<op::ScorePredictions>(op);
}

/// Whether the first step is a dense layer's weight gradient that fuses with momentum-free SGD.
bool is_plain_descent(std::span<const Step> steps) {
  const auto* product = std::get_if<op::MatrixProduct>(&steps[0].op);
  if (product == nullptr || product->transpose_b || !steps[0].fuses_with_next) return false;
  const auto* sgd = std::get_if<op::Sgd>(&steps[1].op);
  return sgd != nullptr && sgd->velocity == nullptr;
}

class CpuStream final : public HostStream {
 public:
  CpuStream(Device& device, const StreamOptions& options)
      : HostStream(device, options), onednn_(options.threads), variants_(options.kernels) {}

  void run(const Op& op) override {
    if (is_exact(op)) return dispatch(op);
    [[maybe_unused]] const cpu::FlushSubnormals flush;
    dispatch(op);
  }

  std::unique_ptr<Program> compile(std::vector<Step> steps) override {
    return std::make_unique<FusedProgram>(*this, std::move(steps));
  }

 private:
  /// A program that fuses neighbouring steps where it can.
  class FusedProgram final : public Program {
   public:
    FusedProgram(CpuStream& stream, std::vector<Step> steps)
        : stream_(stream), steps_(std::move(steps)) {}

    void launch() override {
      for (std::span<const Step> rest = steps_; !rest.empty();)
        rest = rest.subspan(run_first(rest));
    }

   private:
    /// Runs the first step and any that fuse with it, and returns how many it ran.
    int run_first(std::span<const Step> steps) {
      const auto built_in = [this](const Op& op) { return !stream_.variants_.has(op); };
      if (const std::optional<cpu::Fusion> fusion = cpu::find_fusion(steps, built_in)) {
        [[maybe_unused]] const cpu::FlushSubnormals flush;
        cpu::run(*fusion, stream_.options().threads);
        return fusion->steps();
      }
      if (is_plain_descent(steps) && built_in(steps[0].op) && built_in(steps[1].op)) {
        [[maybe_unused]] const cpu::FlushSubnormals flush;
        cpu::run(std::get<op::MatrixProduct>(steps[0].op), std::get<op::Sgd>(steps[1].op));
        return 2;
      }
      stream_.run(steps[0].op);
      return 1;
    }

    CpuStream& stream_;
    std::vector<Step> steps_;
  };

  // Only a GPU's steps have these five ops. The CPU has them so that all back ends take every case.
  void in_parts(const op::ConvolutionBiasRelu& op) {
    const Shape output = op.convolution.shape.output();
    const View y{op.convolution.y, output.channels};
    dispatch(op.convolution);
    dispatch(op::Combine{output,
                         Element::float32,
                         y,
                         op.bias,
                         {const_cast<void*>(op.addend), y.stride},
                         op.relu ? Activation::relu : Activation::none,
                         y});
  }
  void in_parts(const op::DepthwiseBiasRelu& op) {
    op::Depthwise plain = op.depthwise;
    const Buffer activated = device().allocate(plain.input.size() * sizeof(float));
    plain.x = {activated.as(), plain.input.channels};
    dispatch(
        op::Combine{plain.input, plain.element, op.depthwise.x, nullptr, {}, op.before, plain.x});
    dispatch(plain);
    const Shape output =
        op::depthwise_window(plain.stride).output(plain.input, plain.input.channels);
    dispatch(op::Combine{output, plain.element, plain.y, op.bias, {}, op.after, plain.y});
  }
  void in_parts(const op::NormalisedPool& op) {
    op::AveragePool pool = op.pool;
    const Buffer activated = device().allocate(pool.input.size() * sizeof(float));
    pool.x = {activated.as(), pool.input.channels};
    dispatch(
        op::Normalise{pool.input, pool.element, op.pool.x, op.terms, {}, op.activation, pool.x});
    dispatch(pool);
  }
  void in_parts(const op::BatchNorm& op) {
    dispatch(op.moments(op.first_measured));
    dispatch(op.normalise);
  }
  static void in_parts(const op::FoldNorm& op) {
    for (int i = 0; i < op.filters * op.depth; ++i)
      static_cast<float*>(op.folded)[i] = fold_weight(op, i);
  }

  void dispatch(const Op& op) {
    if (variants_.run(op)) return;
    std::visit(
        [this](const auto& typed) {
          if constexpr (requires { typed.shape.groups; }) {
            if (cpu::is_by_plane(typed.shape)) return cpu::run_planes(typed);
            typed.shape.groups == 1 ? cpu::run(typed, options().threads) : onednn_.run(typed);
          } else if constexpr (requires { in_parts(typed); }) {
            in_parts(typed);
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

  Buffer allocate(std::size_t bytes) override { return {cpu::allocate_pages(bytes), bytes}; }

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
