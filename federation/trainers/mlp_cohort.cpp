#include "federation/trainers/mlp_cohort.hpp"

#include <algorithm>
#include <array>

#include "federation/trainers/private_mlps.hpp"

namespace fedbench {

MlpSchedule MlpPlan::schedule_of(const Protocol& protocol) const {
  MlpSchedule own = schedule;
  own.epochs = protocol.work().epochs;
  own.steps = protocol.steps;
  if (protocol.sgd_rate == 0) return own;
  return {.batch = own.batch,
          .epochs = own.epochs,
          .learning_rate = protocol.sgd_rate,
          .sgd = true,
          .steps = own.steps};
}

double MlpPlan::training_flops(const Protocol& protocol, double examples, double steps) const {
  const bool sgd = schedule_of(protocol).sgd;
  const auto one_step = [&](int batch) {
    return mlp_cost(op::TrainMlps{shape, {.batch = batch, .sgd = sgd}, 1, batch}).flops;
  };
  const double per_example = one_step(2) - one_step(1);
  return examples * per_example + steps * (one_step(1) - per_example);
}

double MlpPlan::prediction_flops(double rows) const {
  return rows * mlp_cost(op::PredictMlps{shape, 1, 1}).flops;
}

/// Each of up to 16 clients in a vector has six arrays of padded weights, a batch's activations and
/// their gradients, and an epoch's order.
double MlpPlan::kernel_bytes(double longest) const {
  const double lanes = shape.parameters() <= 512 ? 16 : 1;
  const double units = (std::ranges::max(shape.widths) + 16.0) * (shape.layers + 1);
  const double batch = std::min<double>(schedule.batch, longest);
  return lanes * (6 * (shape.parameters() + 16 * units) + 2 * batch * units + 4 * longest) *
         sizeof(float);
}

MlpCohort::MlpCohort(const MlpPlan& plan, Batch& batch, const float* features,
                     const DeviceArrays& states, Stream& stream, int worker)
    : plan_{plan.shape, plan.schedule_of(batch.protocol), plan.regulariser},
      batch_(batch),
      features_(features),
      states_(states),
      stream_(stream),
      worker_(worker),
      own_starts_(!batch.needs.server_only || batch.protocol.has_private_steps()) {
  if (batch.protocol.sgd_rate > 0) plan_.regulariser.weight_decay = 0;
}

double MlpCohort::client_bytes(const WeightLayout& layout, const StrategyNeeds& needs) {
  const double model = static_cast<double>(layout.size) * sizeof(float);
  if (needs.server_only) return model + DeviceArrays::bytes(needs.client_state);
  return 3 * model + DeviceArrays::bytes(needs.server_state) +
         DeviceArrays::bytes(needs.client_state) + DeviceArrays::bytes(needs.payloads);
}

void MlpCohort::add(int model, std::int64_t client, std::int32_t count, std::int64_t state_row) {
  senders_.push_back({model, client, static_cast<double>(count)});
  state_rows_.push_back(static_cast<std::int32_t>(state_row));
}

void MlpCohort::run_kernel(op::TrainMlps op, std::size_t first, std::size_t count,
                           const StepCorrection& correction) {
  for (const Sender& sender : std::span(senders_).subspan(first, count))
    op.example_count += static_cast<std::int64_t>(sender.weight);
  op.client_count = static_cast<int>(count);
  op.clients += first;
  op.trained = models_.spans()[0].slice(first).data;
  op.schedule.learning_rate = plan_.schedule.learning_rate;
  op.correction = plan_.regulariser.added_to(correction, plan_.schedule.learning_rate);
  batch_.protocol.has_private_steps() ? train_privately(op, batch_.protocol, stream_)
                                      : stream_.run(op);
}

/// Every client gets its own rows of the global model and the server's state, so that a hook is
/// plain arithmetic on spans of one shape, once for the whole cohort.
void MlpCohort::train_with_hooks(op::TrainMlps op) {
  const auto rows = static_cast<int>(size());
  std::vector<std::int32_t> models(rows);
  std::vector<ClientReport> reports(rows);
  for (int row = 0; row < rows; ++row) {
    const auto [model, client, examples] = senders_[row];
    const auto count = static_cast<int>(examples);
    models[row] = model;
    reports[row] = {client, count, 0, plan_.schedule.steps_of(count)};
  }
  const std::int32_t* model_of = refill(device_models_, models, stream_);
  const std::int32_t* state_of = refill(device_state_rows_, state_rows_, stream_);
  const auto copy_rows = [&](std::span<const DeviceSpan> sources, const std::int32_t* from,
                             std::span<const DeviceSpan> targets, const std::int32_t* to) {
    for (std::size_t i = 0; i < sources.size(); ++i) {
      stream_.run(op::CopyRows{sources[i].count, rows, sources[i].data, from, targets[i].data, to});
    }
  };
  copy_rows(std::array{batch_.global(), batch_.global()}, model_of, models_.spans().subspan(1),
            nullptr);
  copy_rows(batch_.aggregator->server_state().spans(), model_of, server_state_.spans(), nullptr);
  copy_rows(states_.spans(), state_of, client_state_.spans(), nullptr);

  for (int row = 0; row < rows && batch_.needs.asynchrony; ++row) {
    const DeviceSpan start = batch_.version(turn_of(row).version).slice(models[row]);
    for (const DeviceSpan& copy : models_.spans().subspan(1))
      VectorOps(stream_).copy(copy.slice(row), start);
  }

  // Stale clients have the rates of their own rounds.
  const bool rates_differ = batch_.needs.asynchrony && !batch_.protocol.schedule.is_constant();
  const int together =
      (batch_.needs.elementwise || batch_.needs.whole_cohorts) && !rates_differ ? rows : 1;
  for (int first = 0; first < rows; first += together) {
    if (rates_differ)
      plan_.schedule.learning_rate =
          static_cast<float>(full_rate_ * batch_.rate_factor(turn_of(first).version));
    const std::vector<DeviceSpan> own = models_.slice(first, together);
    const std::vector<DeviceSpan> server_state = server_state_.slice(first, together);
    const std::vector<DeviceSpan> state = client_state_.slice(first, together);
    const std::vector<DeviceSpan> payloads = payloads_.slice(first, together);
    ClientContext client{VectorOps(stream_),
                         batch_.layout,
                         batch_.round,
                         own[2],
                         server_state,
                         own[1],
                         state,
                         payloads,
                         std::span(reports).subspan(first, together),
                         plan_.schedule.learning_rate,
                         plan_.schedule.sgd ? plan_.schedule.momentum : 0};
    batch_.strategy->before_training(client);
    op.models = own[1].data;
    run_kernel(op, first, together, client.correction);
    client.weights = own[0];
    batch_.strategy->after_training(client);
  }
  copy_rows(client_state_.spans(), nullptr, states_.spans(), state_of);
}

void MlpCohort::prepare_updates(DeviceSpan trained) {
  const Protocol& protocol = batch_.protocol;
  const bool is_stale = batch_.needs.asynchrony.has_value();
  const DeviceSpan starts = is_stale ? models_.spans()[2] : batch_.global();
  const auto start_of = [&](int row) { return is_stale ? row : senders_[row].model; };
  for (int row = 0; row < size() && protocol.faults.scale != 1; ++row) {
    const auto [model, client, weight] = senders_[row];
    if (!protocol.faults.scaled.has(client, batch_.federations[model].clients->clients())) continue;
    VectorOps(stream_).scale_update(trained.slice(row), protocol.faults.scale,
                                    starts.slice(start_of(row)));
  }
  if (protocol.compression.kind != Compression::Kind::none) {
    UplinkRows rows{trained,
                    starts.data,
                    states_.spans().empty() ? nullptr : states_.spans().back().data,
                    {},
                    state_rows_};
    for (int row = 0; row < size(); ++row) {
      rows.start_rows.push_back(start_of(row));
      rows.keys.push_back(batch_.uplink_key(senders_[row].model, turn_of(row)));
    }
    protocol.compression.apply(rows, batch_.layout, stream_);
  }
  for (int row = 0; row < size() && is_stale; ++row) {
    batch_.detach(trained.slice(row), senders_[row].model, turn_of(row), stream_);
    batch_.attach(trained.slice(row), senders_[row].model, turn_of(row), stream_);
  }
}

void MlpCohort::train(const MlpClient* clients, const std::int32_t* examples,
                      std::span<Health> health) {
  if (senders_.empty()) return;
  plan_.schedule.learning_rate = static_cast<float>(full_rate_ * batch_.rate_factor());
  const StrategyNeeds& needs = batch_.needs;
  if (size() > capacity_) {
    capacity_ = size();
    Device& device = stream_.device();
    models_.shape(std::vector<NamedArray>(own_starts_ ? 3 : 1, {"", batch_.layout.size}), device,
                  capacity_);
    if (own_starts_) server_state_.shape(needs.server_state, device, capacity_);
    client_state_.shape(needs.client_state, device, capacity_);
    payloads_.shape(needs.payloads, device, capacity_);
  }
  const op::TrainMlps op{.shape = plan_.shape,
                         .schedule = plan_.schedule,
                         .clients = clients,
                         .examples = examples,
                         .features = features_,
                         .models = batch_.global().data,
                         .own_starts = own_starts_};
  own_starts_ ? train_with_hooks(op) : run_kernel(op, 0, senders_.size(), {});

  const DeviceSpan trained = models_.spans()[0].slice(0, size());
  prepare_updates(trained);
  batch_.aggregator->add(senders_, trained, payloads_.slice(0, size()), stream_, worker_, health,
                         clients);
  senders_.clear();
  state_rows_.clear();
}

}  // namespace fedbench
