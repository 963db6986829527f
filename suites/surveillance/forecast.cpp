#include "suites/surveillance/forecast.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "federation/packed_loop.hpp"
#include "models/mlp.hpp"
#include "suites/mlp_needs.hpp"

namespace fedbench::surveillance {
namespace {

double size_of(const auto& range) { return static_cast<double>(range.size()); }

class SurveillanceForecast final : public Forecast {
 public:
  SurveillanceForecast(const Options& options, const Outbreak& outbreak, const Trials& trials)
      : options_(options), outbreak_(outbreak), trials_(trials), plan_(trials.plan) {}

  [[nodiscard]] Needs needs(const Layout& layout) const override {
    const std::vector<std::vector<Pack>> waves = waves_on(layout);
    double packs = 0;
    double most_values = 0;
    double most_members = 0;
    for (const std::vector<Pack>& wave : waves) {
      packs = std::max(packs, size_of(wave));
      for (const Pack& pack : wave) {
        most_values = std::max(most_values, static_cast<double>(pack.values));
        most_members = std::max(most_members, size_of(pack.members));
      }
    }
    const double workers = std::min<double>(packs, workers_on(layout));
    const double federations = size_of(plan_.federations);
    const double model = plan_.shape.parameters() * sizeof(float);
    double scores = 0;
    for (const SmallFederation& federation : plan_.federations) {
      scores += plan_.courses[federation.course].rounds;
    }
    const double outcomes = scores * sizeof(BinaryScore) + federations * model;
    const std::string fewer = "lower repeats or rounds, or raise step_patients";

    // A pack is put together on the host, and a message of outcomes is made, gathered and read.
    const double pack = most_values * sizeof(float);
    const double trainer =
        mlp_trainer_bytes(plan_.shape, options_.schedule, outbreak_.cohort().patients());
    Needs needs{
        {Store::device, "the workers' packs", "lower --threads", workers * pack},
        {Store::host, "packs being made", "lower --threads", workers * (pack + trainer)},
        {Store::host, "every model's scores and weights", fewer,
         outcomes * (layout.ranks > 1 ? 4 : 2) + federations * (sizeof(FederationOutcome) + 32),
         layout.on_each_rank(outcomes)},
        {Store::host, "the final weights' file", fewer, 3 * federations * model, {}, true}};
    add_gpu_libraries(needs, layout, 0);
    add_record(needs, size_of(waves), layout, fewer);
    add_final_weights(needs, federations * model + 4096, federations * model, fewer);
    const double under_way = std::min(federations, workers * layout.ranks * most_members);
    add_checkpoints(needs, outcomes + 64 * federations + 2 * model * under_way, fewer);
    return needs;
  }

  [[nodiscard]] std::vector<std::string> description() const override {
    return {fmt::format("{} models of {} are trained, on up to {} patients.",
                        plan_.federations.size(), describe(plan_.shape),
                        outbreak_.cohort().patients() - std::ssize(outbreak_.test())),
            "At worst, none diverges, and every client trains in every round.",
            "Models are placed in packs, so a rank's jobs below are packs."};
  }

  [[nodiscard]] std::vector<JobGroup> jobs() const override {
    std::vector<JobGroup> groups;
    groups.reserve(options_.methods.size());
    for (const StudyMethod& method : options_.methods) groups.push_back({method.name});
    for (std::size_t index = 0; index < plan_.federations.size(); ++index) {
      const SmallFederation& federation = plan_.federations[index];
      const Course& course = plan_.courses[federation.course];
      double rows = 0;
      for (const RowRange& client : federation.clients) rows += client.count;
      const double steps = plan_.planned_steps(federation);
      const double flops =
          mlp_training_flops(plan_.shape, rows * course.rounds * course.schedule.epochs, steps) +
          mlp_prediction_flops(plan_.shape, 1.0 * plan_.scored_rows(federation) * course.rounds);
      groups[trials_.list[index].method].add({.jobs = 1, .steps = steps, .flops = flops});
    }
    return groups;
  }

  [[nodiscard]] Schedule schedule(const Layout& layout) const override {
    Schedule schedule(layout.ranks, layout.lanes(workers_on(layout)));
    for (const std::vector<Pack>& wave : waves_on(layout)) {
      std::vector<JobCost> placed;
      placed.reserve(wave.size());
      for (const Pack& pack : wave) placed.push_back({.cost = pack.steps, .rank = pack.rank});
      schedule.add_stage(placed);
    }
    return schedule;
  }

 private:
  [[nodiscard]] int workers_on(const Layout& layout) const {
    return worker_count(options_, layout.threads, layout.device.kind);
  }
  [[nodiscard]] std::vector<std::vector<Pack>> waves_on(const Layout& layout) const {
    return plan_waves(plan_, options_.steps_between_saves, workers_on(layout) * layout.ranks,
                      layout.ranks, layout.device.kind);
  }

  void add_record(Needs& needs, double waves, const Layout& layout,
                  const std::string& remedy) const {
    double rounds = 0;
    for (const Trial& trial : trials_.list) {
      if (trial.client != kServer) continue;
      rounds += options_.methods[trial.method].federated() ? options_.rounds : 1;
    }
    double clients = 0;
    for (const Stage& stage : outbreak_.stages()) {
      clients += size_of(outbreak_.environments()[stage.environment].shares);
    }
    const Cohort& cohort = outbreak_.cohort();
    const double stages = size_of(outbreak_.stages());
    const double contenders = size_of(options_.methods) + size_of(options_.physical_tests);
    const double texts = 32 + size_of(describe(plan_.shape));
    const TableSize scores{rounds, 20, 5, texts};
    const TableSize last{size_of(trials_.list), 21, 5, texts};
    add_record_needs(
        needs,
        {scores,
         last,
         {size_of(outbreak_.environments()) * cohort.patients() * outbreak_.draws(), 5, 1, 8},
         {clients, 7, 1, 8},
         {stages * size_of(cohort.features) * outbreak_.draws(), 8, 2, 64},
         // "tep", "best", "youden" and "warm_up"
         {(stages + 2 * size_of(outbreak_.environments())) * (contenders + 2) *
              (size_of(options_.gammas) + 1),
          8, 2, 24}},
        waves, layout, remedy, 1, scores.bytes_in_memory() + last.bytes_in_memory());
  }

  const Options& options_;
  const Outbreak& outbreak_;
  const Trials& trials_;
  const PackedPlan& plan_;
};

}  // namespace

int worker_count(const Options& options, int threads, DeviceKind device) {
  return device == DeviceKind::cuda ? std::min(threads, options.jobs_per_gpu) : threads;
}

bool go_ahead(const RunContext& context, const Options& options, const Outbreak& outbreak,
              const Trials& trials) {
  return context.go_ahead(SurveillanceForecast(options, outbreak, trials));
}

}  // namespace fedbench::surveillance
