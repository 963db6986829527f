// Local epochs of many 211-parameter networks in the batched trainer.
#include <utility>

#include "kernels/verify/mlp_cases.hpp"
#include "suites/score/checks.hpp"
#include "suites/score/part.hpp"

namespace fedbench::score {
namespace {

constexpr MlpShape kTinyShape{3, {14, 10, 5, 1}};
constexpr MlpSchedule kTinySchedule{8, 1, 1e-4F, 0.9, 0.999, 1e-7F};

class TinyClientsCopy final : public Copy {
 public:
  TinyClientsCopy(Stream& stream, const Workload& workload)
      : stream_(stream),
        rounds_(workload.tiny_rounds),
        case_(training_case({"score", Tier::benchmark, kTinyShape, kTinySchedule,
                             std::vector(workload.tiny_clients, workload.tiny_examples)})),
        prepared_(prepare(case_, stream)),
        op_(std::get<op::TrainMlps>(prepared_.op)) {}

  void reset() override { stream_.fill(op_.trained, 0xFF, values() * sizeof(float)); }

  void run() override {
    for (int round = 0; round < rounds_; ++round) stream_.run(op_);
  }

  void check(bool /*first*/) override {
    models_.require("the trained models", to_host(stream_, op_.trained, values()));
    if (!std::exchange(compared_, true)) check_updates(case_, stream_, op_);
  }

 private:
  [[nodiscard]] std::size_t values() const {
    return static_cast<std::size_t>(op_.client_count) * kTinyShape.size();
  }

  Stream& stream_;
  int rounds_;
  OpCase case_;
  PreparedCase prepared_;
  op::TrainMlps op_;
  RepeatedResult models_;
  bool compared_ = false;
};

}  // namespace

Part tiny_clients_part(const Workload& workload) {
  const auto clients = static_cast<std::size_t>(workload.tiny_clients);
  const int steps = workload.tiny_examples / kTinySchedule.batch;
  return {.name = "tiny_clients",
          .unit = "steps",
          .work = static_cast<double>(clients) * steps * workload.tiny_rounds,
          .work_in_a_round = 3e7,
          .bytes = clients * (workload.tiny_examples + kTinyShape.size()) * sizeof(float),
          .make_copy = [workload](Stream& stream) {
            return std::make_unique<TinyClientsCopy>(stream, workload);
          }};
}

}  // namespace fedbench::score
