// Square matrix products: in bfloat16 on a GPU's tensor cores, and in float32 on a CPU.
#include <mutex>

#include "kernels/reference/reference_device.hpp"
#include "kernels/verify/large_convolutions.hpp"
#include "suites/score/checks.hpp"
#include "suites/score/part.hpp"

namespace fedbench::score {
namespace {

/// The product as a 1x1 convolution, since op::MatrixProduct is always float32. A GPU gives both to
/// cuBLAS.
ConvolutionShape product_shape(int side) { return {{side / 16, 4, 4, side}, side}; }

std::vector<float> product_on_host(Stream& stream, const Op& op) {
  const auto& product = std::get<op::Convolution>(op);
  const std::size_t count = product.shape.output().size();
  if (product.shape.element == Element::float32) {
    return to_host(stream, static_cast<const float*>(product.y), count);
  }
  std::vector<float> values(count);
  std::ranges::transform(to_host(stream, static_cast<const Bfloat16*>(product.y), count),
                         values.begin(), [](Bfloat16 value) { return to_float(value); });
  return values;
}

/// The reference's product, which a rank's copies share. The first to ask computes it.
class WantedProduct {
 public:
  void require(const OpCase& product, Precision precision, std::span<const float> got) {
    std::call_once(computed_, [&] { compute(product, precision); });
    const double tolerance = convolution_tolerance(precision);
    for (std::size_t at = 0; at < got.size(); ++at) {
      if (std::abs(got[at] - values_[at]) <= tolerance * (std::abs(values_[at]) + rms_)) continue;
      throw CheckFailed("value {} of the product is {:.6g}, not {:.6g}", at, got[at], values_[at]);
    }
  }

 private:
  void compute(const OpCase& product, Precision precision) {
    const auto reference = open_reference_device();
    const auto oracle = reference->open_stream({.precision = precision});
    const PreparedCase prepared = prepare(product, *oracle);
    product.shortcut(prepared.op, *oracle);
    values_ = product_on_host(*oracle, prepared.op);
    double squares = 0;
    for (const double value : values_) squares += value * value;
    rms_ = std::sqrt(squares / static_cast<double>(values_.size()));
  }

  std::once_flag computed_;
  std::vector<float> values_;
  double rms_ = 0;
};

/// A stream has one precision, so this copy opens its own, and waits for it itself.
class TensorCopy final : public Copy {
 public:
  TensorCopy(Device& device, const Workload& workload, std::shared_ptr<WantedProduct> wanted)
      : stream_(device.open_stream({.precision = device.info().kind == DeviceKind::cuda
                                                     ? Precision::bf16
                                                     : Precision::fp32})),
        repeats_(workload.products),
        case_(large_convolution(ConvolutionPass::forward, product_shape(workload.product_side))),
        prepared_(prepare(case_, *stream_)),
        wanted_(std::move(wanted)) {}

  void reset() override {
    const auto& op = std::get<op::Convolution>(prepared_.op);
    stream_->fill(op.y, 0xFF, op.shape.output().size() * size_of(op.shape.element));
    stream_->synchronise();
  }

  void run() override {
    for (int repeat = 0; repeat < repeats_; ++repeat) stream_->run(prepared_.op);
    stream_->synchronise();
  }

  void check(bool /*first*/) override {
    const std::vector<float> got = product_on_host(*stream_, prepared_.op);
    wanted_->require(case_, stream_->options().precision, got);
    repeated_.require("the product's values", got);
  }

 private:
  std::unique_ptr<Stream> stream_;
  int repeats_;
  OpCase case_;
  PreparedCase prepared_;
  std::shared_ptr<WantedProduct> wanted_;
  RepeatedResult repeated_;
};

}  // namespace

Part tensor_part(const Workload& workload) {
  const auto side = static_cast<std::size_t>(workload.product_side);
  return {.name = "tensor",
          .unit = "FLOPs",
          .work = 2 * std::pow(workload.product_side, 3) * workload.products,
          // Outside the round, so that a score is of float32 alone, on any device and version.
          .work_in_a_round = 0,
          .bytes = 3 * side * side * sizeof(float),
          .make_copy = [workload, wanted = std::make_shared<WantedProduct>()](Stream& stream) {
            return std::make_unique<TensorCopy>(stream.device(), workload, wanted);
          }};
}

}  // namespace fedbench::score
