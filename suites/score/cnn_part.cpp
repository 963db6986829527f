// Training steps of ResNet-50, all on one batch of random images.
#include <set>

#include "kernels/reference/reference_device.hpp"
#include "kernels/verify/verify.hpp"
#include "models/architectures.hpp"
#include "models/network.hpp"
#include "models/weights.hpp"
#include "suites/score/checks.hpp"
#include "suites/score/part.hpp"

namespace fedbench::score {
namespace {

Graph resnet(double width, int pixels) {
  return build_model({.architecture = "resnet50",
                      .classes = 2,
                      .input_size = pixels,
                      .width = width,
                      .dropout = 0,
                      .loss = LossKind::softmax});
}

TrainingOptions adam(int batch, bool keep_gradients = false) {
  return {.batch = batch,
          .optimiser = OptimiserKind::adam,
          .learning_rate = 1e-5F,
          .keep_gradients = keep_gradients};
}

/// Initial weights with no batch norm's gamma at 0, which would give whole branches zero gradients.
std::vector<float> lively_weights(const Graph& graph) {
  std::vector<float> weights = initial_weights(graph, RandomKey{}.with("score"));
  for (const Parameter& parameter : graph.parameters) {
    if (parameter.part != fedbench::Part::gamma) continue;
    std::ranges::replace(std::span(weights).subspan(parameter.offset, parameter.count()), 0.0F,
                         0.1F);
  }
  return weights;
}

class Learner {
 public:
  Learner(Stream& stream, const Graph& graph, int batch, bool keep_gradients = false)
      : network_(stream, graph, adam(batch, keep_gradients)), batch_(batch) {
    const std::size_t side = graph.input_size();
    std::vector<std::uint8_t> pixels(batch * side * side * 3);
    for (std::size_t at = 0; at < pixels.size(); ++at) {
      pixels[at] = static_cast<std::uint8_t>(RandomKey{}.words(at)[0]);
    }
    images_ = upload_images(stream, pixels, cycle(batch, 2), graph.input_size(), 3);
    start_ = to_device<float>(stream, lively_weights(graph));
    restart();
  }

  void restart() { network_.set_device_weights(start_.as<float>()); }
  /// Trains for `steps` steps, and returns the mean loss.
  double train(int steps) { return network_.train(images_, cycle(steps * batch_, batch_), {}); }
  Network& network() { return network_; }

 private:
  static std::vector<std::int32_t> cycle(int count, int period) {
    std::vector<std::int32_t> values(count);
    for (int at = 0; at < count; ++at) values[at] = at % period;
    return values;
  }

  Network network_;
  int batch_;
  DeviceImages images_;
  Buffer start_;
};

class CnnCopy final : public Copy {
 public:
  CnnCopy(Stream& stream, const Workload& workload)
      : stream_(stream),
        workload_(workload),
        learner_(stream, resnet(workload.cnn_width, workload.cnn_pixels), workload.cnn_batch) {}

  void reset() override { learner_.restart(); }

  void run() override {
    first_loss_ = learner_.train(1);
    later_loss_ = learner_.train(workload_.cnn_steps - 1);
  }

  void check(bool first) override {
    if (first) {
      check_timed_ops();
      check_thin_network();
    }
    if (!(later_loss_ < first_loss_)) {
      throw CheckFailed("the loss does not fall: it goes from {:.6g} to {:.6g}", first_loss_,
                        later_loss_);
    }
    weights_.require("the trained weights", learner_.network().weights());
  }

 private:
  /// A library picks its kernel by the shape, so small cases say nothing of the timed ones.
  void check_timed_ops() {
    std::set<std::string> checked;
    for (const Step& step : learner_.network().training_steps()) {
      // Adam's reference would take more memory than the whole workload.
      if (std::holds_alternative<op::Adam>(step.op)) continue;
      const OpCase op_case = case_like(step.op);
      if (!checked.insert(op_case.name).second) continue;
      const Verdict verdict = check_case(op_case, stream_);
      if (!verdict.passed()) throw CheckFailed("{}: {}", op_case.name, verdict.failure);
    }
  }

  /// Checks a thinner network, since the reference would take minutes over the timed one.
  void check_thin_network() const {
    constexpr int kBatch = 4;
    const Graph graph = resnet(workload_.cnn_width / 8, std::max(workload_.cnn_pixels / 2, 48));
    const auto reference = open_reference_device();
    const auto oracle = reference->open_stream();
    Learner wanted(*oracle, graph, kBatch, true);
    Learner tried(stream_, graph, kBatch, true);
    const std::array wanted_loss{static_cast<float>(wanted.train(1))};
    const std::array loss{static_cast<float>(tried.train(1))};
    require_near("a thin network's loss", loss, wanted_loss, {}, 1e-4);
    require_near("a thin network's gradient", tried.network().gradients(),
                 wanted.network().gradients(), {}, 0.05);
  }

  Stream& stream_;
  Workload workload_;
  Learner learner_;
  double first_loss_ = 0;
  double later_loss_ = 0;
  RepeatedResult weights_;
};

}  // namespace

Part cnn_part(const Workload& workload) {
  const Graph graph = resnet(workload.cnn_width, workload.cnn_pixels);
  return {.name = "cnn",
          .unit = "images",
          .work = 1.0 * workload.cnn_steps * workload.cnn_batch,
          .work_in_a_round = 128,
          .bytes = Network::device_bytes(graph, adam(workload.cnn_batch), {}) +
                   2 * graph.size * sizeof(float),
          .make_copy = [workload](Stream& stream) {
            return std::make_unique<CnnCopy>(stream, workload);
          }};
}

}  // namespace fedbench::score
