#include "kernels/cpu/onednn.hpp"

#include <fmt/format.h>
#include <omp.h>

#include <dnnl_debug.h>
#include <dnnl.hpp>
#include <map>
#include <utility>
#include <vector>

#include "kernels/cpu/kernels.hpp"

namespace fedbench::cpu {
namespace {

using Description = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;
constexpr auto kFloat = dnnl::memory::data_type::f32;

enum class Pass : std::uint8_t { forward, input_gradient, weight_gradient };

Description describe(const Shape& shape) {
  return {{shape.batch, shape.channels, shape.height, shape.width}, kFloat, Tag::nhwc};
}

/// Describes the weights in our layout, or else lets oneDNN choose one. Given ours, a convolution
/// would fall back to oneDNN's reference kernel.
Description describe_weights(const ConvolutionShape& shape, bool ours) {
  dnnl::memory::dims sizes{shape.filters / shape.groups, shape.input.channels / shape.groups,
                           shape.window.height, shape.window.width};
  if (shape.groups == 1) return {sizes, kFloat, ours ? Tag::ohwi : Tag::any};
  sizes.insert(sizes.begin(), shape.groups);
  return {sizes, kFloat, ours ? Tag::gohwi : Tag::any};
}

/// oneDNN 3 takes the operation's terms directly, where 2 wraps them in a `desc`.
template <class Primitive, class... Terms>
typename Primitive::primitive_desc choose_kernel(const dnnl::engine& engine, const auto& hints,
                                                 const Terms&... terms) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);  // For use from many threads.
  const auto make = [&](const auto&... hint) -> typename Primitive::primitive_desc {
#if DNNL_VERSION_MAJOR >= 3
    return {engine, terms..., hint..., attributes};
#else
    return {typename Primitive::desc(terms...), attributes, engine, hint...};
#endif
  };
  return std::apply(make, hints);
}

/// The primitives for one pass over one shape. The memory objects get their addresses at each call.
struct Plan {
  dnnl::primitive convolution;
  dnnl::reorder reorder;  ///< Our weights into the kernel's layout, or its gradient into ours.
  dnnl::memory input;
  dnnl::memory output;
  dnnl::memory our_weights;
  dnnl::memory weights;
  dnnl::memory scratchpad;
};

Plan make_plan(const dnnl::engine& engine, const ConvolutionShape& shape, Pass pass) {
  const Description x = describe(shape.input);
  const Description y = describe(shape.output());
  const Description any = describe_weights(shape, false);
  const dnnl::memory::dims strides{shape.window.stride, shape.window.stride};
  const dnnl::memory::dims pad{shape.window.pad_height, shape.window.pad_width};
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
  const auto unbound = [&](const Description& memory) {
    return dnnl::memory(memory, engine, DNNL_MEMORY_NONE);
  };

  Plan plan{.input = unbound(x),
            .output = unbound(y),
            .our_weights = unbound(describe_weights(shape, true))};
  const auto adopt = [&](const dnnl::primitive_desc& kernel, const Description& weights) {
    plan.convolution = dnnl::primitive(kernel);
    plan.weights = unbound(weights);
    plan.scratchpad = unbound(kernel.scratchpad_desc());
  };
  const auto forward = choose_kernel<dnnl::convolution_forward>(
      engine, std::tuple(), dnnl::prop_kind::forward_training, kDirect, x, any, y, strides, pad,
      pad);
  if (pass == Pass::weight_gradient) {
    const auto kernel = choose_kernel<dnnl::convolution_backward_weights>(
        engine, std::tuple(forward), kDirect, x, any, y, strides, pad, pad);
    adopt(kernel, kernel.diff_weights_desc());
    plan.reorder = dnnl::reorder(plan.weights, plan.our_weights);
    return plan;
  }
  if (pass == Pass::forward) {
    adopt(forward, forward.weights_desc());
  } else {
    const auto kernel = choose_kernel<dnnl::convolution_backward_data>(
        engine, std::tuple(forward), kDirect, x, any, y, strides, pad, pad);
    adopt(kernel, kernel.weights_desc());
  }
  plan.reorder = dnnl::reorder(plan.our_weights, plan.weights);
  return plan;
}

/// Scratch memory that only grows, aligned to a cache line.
class Scratch {
 public:
  void* at_least(std::size_t bytes) {
    const std::size_t lines = bytes / sizeof(Line) + 1;
    if (lines_.size() < lines) lines_ = std::vector<Line>(lines);
    return lines_.data();
  }

 private:
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };
  std::vector<Line> lines_;
};

}  // namespace

class OneDnn::Plans {
 public:
  /// oneDNN's memory objects are not const-correct; each pass writes only its own result.
  void execute(const ConvolutionShape& shape, Pass pass, const void* input, const void* weights,
               const void* output) {
    auto found = plans_.find({shape, pass});
    if (found == plans_.end()) {
      found = plans_.emplace(std::pair(shape, pass), make_plan(engine_, shape, pass)).first;
    }
    Plan& plan = found->second;
    plan.input.set_data_handle(const_cast<void*>(input));
    plan.output.set_data_handle(const_cast<void*>(output));
    plan.our_weights.set_data_handle(const_cast<void*>(weights));
    plan.weights.set_data_handle(weights_.at_least(plan.weights.get_desc().get_size()));
    plan.scratchpad.set_data_handle(scratchpad_.at_least(plan.scratchpad.get_desc().get_size()));

    const bool of_weights = pass == Pass::weight_gradient;
    if (!of_weights) plan.reorder.execute(stream_, plan.our_weights, plan.weights);
    plan.convolution.execute(
        stream_, {{pass == Pass::input_gradient ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, plan.input},
                  {of_weights ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, plan.weights},
                  {pass == Pass::forward ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST, plan.output},
                  {DNNL_ARG_SCRATCHPAD, plan.scratchpad}});
    if (of_weights) plan.reorder.execute(stream_, plan.weights, plan.our_weights);
    stream_.wait();
  }

  Scratch contribution;

 private:
  std::map<std::pair<ConvolutionShape, Pass>, Plan> plans_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  Scratch weights_;
  Scratch scratchpad_;
};

OneDnn::OneDnn(int threads) : threads_(threads), plans_(std::make_unique<Plans>()) {}
OneDnn::~OneDnn() = default;

// OpenMP's thread count belongs to the calling thread, and a stream may move between threads.

void OneDnn::run(const op::Convolution& op) {
  omp_set_num_threads(threads_);
  plans_->execute(op.shape, Pass::forward, op.x, op.weights, op.y);
}

void OneDnn::run(const op::ConvolutionInputGradient& op) {
  omp_set_num_threads(threads_);
  const Shape& input = op.shape.input;
  // oneDNN's backward-data pass cannot accumulate, so it writes to scratch memory that is added.
  void* dx = op.accumulate ? plans_->contribution.at_least(input.size() * sizeof(float)) : op.dx;
  plans_->execute(op.shape, Pass::input_gradient, dx, op.weights, op.dy);
  if (!op.accumulate) return;
  const View sum{op.dx, input.channels};
  cpu::run(op::Combine{input, Element::float32, {dx, input.channels}, nullptr, sum, {}, sum});
}

void OneDnn::run(const op::ConvolutionWeightGradient& op) {
  omp_set_num_threads(threads_);
  plans_->execute(op.shape, Pass::weight_gradient, op.x, op.dweights, op.dy);
}

void OneDnn::run(const op::MatrixProduct& op) const {
  omp_set_num_threads(threads_);
  dnnl::error::wrap_c_api(
      dnnl_sgemm(op.transpose_a ? 'T' : 'N', op.transpose_b ? 'T' : 'N', op.rows, op.columns,
                 op.depth, 1, op.a, op.transpose_a ? op.rows : op.depth, op.b,
                 op.transpose_b ? op.depth : op.columns, 0, op.c, op.columns),
      "dnnl_sgemm failed");
}

std::string OneDnn::version() {
  const dnnl_version_t* loaded = dnnl_version();
  return fmt::format("{}.{}.{}", loaded->major, loaded->minor, loaded->patch);
}

std::string OneDnn::instruction_set() { return dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa()); }

}  // namespace fedbench::cpu
