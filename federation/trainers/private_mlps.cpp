#include "federation/trainers/private_mlps.hpp"

#include <utility>

#include "federation/aggregation/device_arrays.hpp"

namespace fedbench {
namespace {

class PrivateClient {
 public:
  PrivateClient(const op::TrainMlps& op, Stream& stream)
      : op_(op),
        stream_(stream),
        size_(op.shape.size()),
        device_control_(stream.device().allocate(sizeof(Control))),
        sum_(stream.device().allocate(size_ * sizeof(std::int64_t))) {}

  void train(int row, const MlpClient& client, const PrivacyOptions& privacy) {
    const std::int64_t offset = std::int64_t{row} * size_;
    float* weights = op_.trained + offset;
    VectorOps(stream_).copy({weights, size_}, {const_cast<float*>(op_.models) + offset, size_});
    arrays_.start(std::vector<NamedArray>(3, {"", size_}), stream_);
    const PrivateAveraging rule(privacy, client.count, client.key);
    Control control{.correction = op_.correction, .divisor = rule.expected_clients()};
    for (const float** span :
         {&control.correction.reference, &control.correction.control_variate}) {
      if (*span != nullptr) *span += offset;
    }
    for (int step = 1; step <= op_.schedule.steps_of(client.count); ++step) {
      control.clock.beta1_power *= op_.schedule.beta1;
      control.clock.beta2_power *= op_.schedule.beta2;
      stream_.upload(device_control_.as(), &control, sizeof control);
      noisy_gradient(weights, client, rule, step);
      descend(weights);
    }
    // The sum leaves out a sample's gradient that is not finite, which must not look like health.
    stream_.synchronise();
    if (std::exchange(diverged_, false)) stream_.fill(weights, 0xFF, sizeof(float));
  }

 private:
  struct Control {
    StepCorrection correction;
    OptimiserClock clock;
    double divisor;
    double squared_norm = 0;
  };

  void noisy_gradient(const float* weights, const MlpClient& client, const PrivateAveraging& rule,
                      int step) {
    std::vector<MlpClient> samples;
    for (const std::int32_t sample : rule.batch(step, client.count))
      samples.push_back({0, 1, client.first + sample, {}});
    auto* sum = sum_.as<std::int64_t>();
    stream_.fill(sum, 0, sum_.bytes());
    if (const auto count = static_cast<int>(samples.size()); count > 0) {
      auto* refused = reinterpret_cast<std::int32_t*>(stream_.scratch());
      stream_.fill(refused, 0, sizeof *refused);
      stepped_.shape(std::array{NamedArray{"", size_}}, stream_.device(), count);
      const MlpClient* listed = refill(samples_, samples, stream_);
      stream_.run(op::TrainMlps{op_.shape,
                                {.learning_rate = 1, .sgd = true},
                                count,
                                count,
                                listed,
                                op_.examples,
                                op_.features,
                                weights,
                                stepped_.spans()[0].data});
      stream_.run(op::SumMlpUpdates{size_, count, listed, &device_control_.as<Control>()->divisor,
                                    0, stepped_.spans()[0].data, weights, rule.clip(),
                                    rule.fraction_bits(), sum, refused});
      diverged_ |= to_host(stream_, refused, 1).front() != 0;
    }
    if (rule.noise_deviation() > 0) {
      const int real = op_.shape.parameters();
      stream_.run(op::AddNoise{size_, rule.noise_key(step), 0, rule.noise_deviation(),
                               rule.fraction_bits(), sum});
      if (real < size_) stream_.fill(sum + real, 0, (size_ - real) * sizeof *sum);
    }
    float* gradient = arrays_.spans()[0].data;
    stream_.run(op::ApplyUpdate{size_, sum, nullptr, rule.fraction_bits(), gradient});
    stream_.run(op::AddScaled{size_, -1, gradient, 0, nullptr, nullptr, gradient});
  }

  void descend(float* weights) {
    auto* control = device_control_.as<Control>();
    const std::span<const DeviceSpan> arrays = arrays_.spans();  // The gradient, and two moments.
    const bool clips = op_.correction.clip_norm > 0;
    if (clips)
      stream_.run(
          op::SumOfSquares{size_, Element::float32, arrays[0].data, &control->squared_norm, false});
    if (!op_.correction.changes_nothing())
      stream_.run(op::CorrectStep{size_, &control->correction, 0, weights, Element::float32,
                                  arrays[0].data, clips ? &control->squared_norm : nullptr});
    const op::Trainables values{size_, weights, Element::float32, arrays[0].data, nullptr};
    const MlpSchedule& schedule = op_.schedule;
    if (schedule.sgd)
      return stream_.run(
          op::Sgd{values, arrays[1].data, schedule.learning_rate, schedule.momentum});
    stream_.run(op::Adam{values, arrays[1].data, arrays[2].data, &control->clock,
                         schedule.learning_rate, schedule.beta1, schedule.beta2, schedule.epsilon});
  }

  const op::TrainMlps& op_;
  Stream& stream_;
  int size_;
  Buffer device_control_, sum_, samples_;
  DeviceArrays arrays_, stepped_;
  bool diverged_ = false;
};

}  // namespace

void train_privately(const op::TrainMlps& op, const Protocol& protocol, Stream& stream) {
  PrivateClient trainer(op, stream);
  for (int row = 0; const MlpClient& client : to_host(stream, op.clients, op.client_count))
    trainer.train(row++, client, protocol.private_steps(client.count));
}

}  // namespace fedbench
