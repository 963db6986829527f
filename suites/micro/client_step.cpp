#include "suites/micro/client_step.hpp"

#include <array>

#include "kernels/verify/mlp_cases.hpp"

namespace fedbench::micro {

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
