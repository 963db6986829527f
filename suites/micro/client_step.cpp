#include "suites/micro/client_step.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.hpp"
#include "kernels/reference/reference_device.hpp"
#include "kernels/verify/mlp_cases.hpp"

namespace fedbench::micro {
namespace {

/// Compares a few of the timed clients with the reference, by their whole updates: over so many
/// steps, a sum may fall on the other side of ReLU's kink and move some weights.
double check_updates(const OpCase& op_case, Stream& stream, const op::TrainMlps& tried) {
  constexpr double kTolerance = 0.01;
  const auto reference = open_reference_device();
  const auto oracle = reference->open_stream();
  const PreparedCase prepared = prepare(op_case, *oracle);
  const auto& op = std::get<op::TrainMlps>(prepared.op);
  double worst = 0;
  for (const int client : {0, op.client_count / 2, op.client_count - 1}) {
    oracle->run(only_client(op, client));
    const std::vector<float> wanted = trained_model(*oracle, op, client);
    const std::vector<float> got = trained_model(stream, tried, client);
    const float* start = op.models + op.clients[client].start * wanted.size();
    double error = 0;
    double update = 0;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      error = std::hypot(error, got[i] - wanted[i]);
      update = std::hypot(update, wanted[i] - start[i]);
    }
    worst = std::max(worst, error / update);
    if (error <= kTolerance * update) continue;
    throw CheckFailed(fmt::format("{}: client {}'s update of length {:.3g} is out by {:.3g}",
                                  op_case.name, client, update, error));
  }
  return worst;
}

}  // namespace

std::span<const ClientRound> client_rounds() {
  static constexpr std::array kRounds{
      ClientRound{"14-10-5-1", kSurveillanceMlp, {8, 1, 1e-4F, 0.9, 0.999, 1e-7F}, 400},
      ClientRound{"50-32-16-8-1", kSymptomsMlp, {32, 5}, 320},
      ClientRound{"50-32-16-8-1_one_batch", kSymptomsMlp, {32, 5}, 32}};
  return kRounds;
}

Workload client_step(const ClientRound& round, Stream& stream) {
  const int clients = stream.device().info().kind == DeviceKind::cuda ? 16384 : 256;
  const OpCase op_case = training_case({std::string(round.name), Tier::benchmark, round.shape,
                                        round.schedule, std::vector(clients, round.examples)});
  const PreparedCase prepared = prepare(op_case, stream);
  const auto once = [&stream, prepared] { stream.run(prepared.op); };
  once();
  const double error = check_updates(op_case, stream, std::get<op::TrainMlps>(prepared.op));
  const int steps = clients * round.schedule.epochs * (round.examples / round.schedule.batch);
  const Cost whole = cost_of(prepared.op);
  const Cost cost{whole.flops / steps, whole.bytes / steps};
  return {[&stream, once] { return seconds_of(stream, once); }, once, steps, {Piece{cost}}, error};
}

}  // namespace fedbench::micro
