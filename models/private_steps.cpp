// DP-SGD's two programs, both cut from the training step of one sample. The first clips that
// sample's gradient, and adds it to a sum; the second gives the noisy mean to the optimiser.
#include <algorithm>
#include <cmath>

#include "models/network_state.hpp"

namespace fedbench {
namespace {

bool is_optimiser_step(const Step& step) {
  const auto* advance = std::get_if<op::Advance>(&step.op);
  return advance != nullptr ? advance->clock != nullptr
                            : std::holds_alternative<op::SumOfSquares>(step.op) ||
                                  std::holds_alternative<op::CorrectStep>(step.op) ||
                                  std::holds_alternative<op::Adam>(step.op) ||
                                  std::holds_alternative<op::Sgd>(step.op);
}

}  // namespace

void Network::take_private_step(double expected_batch, double deviation, RandomKey noise) {
  state_->take_private_step(expected_batch, deviation, noise);
}

void Network::State::ready_clipping() {
  if (clip_.bytes() > 0) return;
  clip_ = to_device<StepCorrection>(stream,
                                    std::array{StepCorrection{.clip_norm = options.sample_clip}});
  clipped_sum_ = stream.device().allocate(gradients.bytes());
  noise_ = stream.device().allocate(graph.trainable_end * sizeof(std::int64_t));
  stream.fill(clipped_sum_.as(), 0, clipped_sum_.bytes());
}

std::vector<Step> Network::State::sample_steps() {
  ready_clipping();
  std::vector<Step> all = steps(true, 1);
  std::erase_if(all, is_optimiser_step);
  const std::int64_t count = graph.trainable_end;
  auto* own = gradients.as<float>();
  auto* sum = clipped_sum_.as<float>();
  all.push_back(
      {op::SumOfSquares{count, Element::float32, own, squared_norm_.as<double>(), false}});
  all.push_back({op::CorrectStep{count, clip_.as<StepCorrection>(), 0, weights.as<float>(),
                                 Element::float32, own, squared_norm_.as<double>()}});
  all.push_back({op::AddScaled{count, 1, sum, 1, own, nullptr, sum}});
  return all;
}

void Network::State::take_private_step(double expected_batch, double deviation, RandomKey noise) {
  ready_optimisers(0, 1);
  ready_clipping();
  is_ready_to_predict = false;
  const std::int64_t count = graph.trainable_end;
  auto* noises = noise_.as<std::int64_t>();
  auto* sum = clipped_sum_.as<float>();
  const int fraction_bits = deviation > 0 ? 40 - std::ilogb(deviation) : 0;
  stream.fill(noises, 0, noise_.bytes());
  for (const Parameter& tensor : graph.parameters) {
    if (deviation == 0 || tensor.stage < options.first_trained_stage || tensor.offset >= count)
      continue;
    const auto padded = round_up<std::int64_t>(tensor.count(), 8);
    stream.run(op::AddNoise{padded, noise, tensor.offset, deviation, fraction_bits,
                            noises + tensor.offset});
    if (padded > tensor.count())
      stream.fill(noises + tensor.offset + tensor.count(), 0,
                  (padded - tensor.count()) * sizeof *noises);
  }
  stream.run(op::ApplyUpdate{count, noises, sum, fraction_bits, sum});
  stream.run(op::AddScaled{count, 0, nullptr, static_cast<float>(1 / expected_batch), sum, nullptr,
                           gradients.as<float>()});
  stream.fill(sum, 0, clipped_sum_.bytes());

  std::unique_ptr<Program>& program = private_programs_[is_corrected()];
  if (!program) {
    std::vector<Step> optimiser = steps(true, 1);
    std::erase_if(optimiser, std::not_fn(is_optimiser_step));
    program = stream.compile(std::move(optimiser));
  }
  stream.upload(device_controls_.as(), controls.data(), device_controls_.bytes());
  program->launch();
  download_controls();
}

}  // namespace fedbench
