#include "federation/round_loop.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <list>
#include <map>
#include <numeric>
#include <utility>

#include "federation/rounds/job_runner.hpp"
#include "federation/rounds/run_entry.hpp"
#include "federation/rounds/scheduling.hpp"

namespace fedbench {
namespace {

constexpr const char* kLoop = "round_loop";

/// Checks every run that has not ended.
std::list<RunEntry> entries_of(const RoundPlan& plan, const Checkpointer& checkpoints) {
  std::vector<std::int32_t> runs(plan.runs.size());
  std::iota(runs.begin(), runs.end(), 0);
  if (checkpoints.resumes()) runs = checkpoints.load(kLoop).get<std::int32_t>("runs_left");
  std::list<RunEntry> entries;
  for (const int run : runs) {
    if (run < 0 || run >= std::ssize(plan.runs)) Snapshot::refuse("runs_left");
    entries.emplace_back(plan, run);
  }
  return entries;
}

bool all_finite(const ShardScore& score) {
  return std::ranges::all_of(score.probabilities, [](float value) { return std::isfinite(value); });
}

}  // namespace

class RoundLoop::State {
 public:
  State(const RoundPlan& plan, const RoundResources& resources, RoundHooks hooks,
        const World& world, Device& device, PhaseLog& phases, Checkpointer& checkpoints)
      : plan_(plan),
        hooks_(std::move(hooks)),
        world_(world),
        phases_(phases),
        checkpoints_(checkpoints),
        state_bytes_(resources.state_bytes),
        waiting_(entries_of(plan, checkpoints)),
        stream_(device.open_stream(plan.stream_options)),
        server_(choose_collectives(resources.collectives, world, device)),
        tools_(*stream_, *server_.collectives, resources.threads, plan.reduction),
        runner_(plan, world, *stream_, *server_.collectives,
                worker_count(plan, resources, device.info(), server_.ranks_on_device,
                             bytes_of(waiting_, world.size())),
                phases, checkpoints) {
    prepare_step();
    runner_.load_images(training_);
  }

  [[nodiscard]] std::string description() const {
    return describe_workers(world_.rank(), runner_.workers(), server_.description);
  }
  [[nodiscard]] bool done() const { return active_.empty(); }

  /// Of one rank, or of all.
  [[nodiscard]] double next_work(int rank = -1) const {
    double work = 0;
    for (const RoundJob& job : training_) {
      if (rank < 0 || job.place.rank == rank) work += job.place.cost;
    }
    return work;
  }

  [[nodiscard]] double work_left() const {
    double work = next_work();
    for (const auto* entries : {&active_, &waiting_}) {
      for (const RunEntry& entry : *entries) work += entry.run.later_work();
    }
    return work;
  }

  std::vector<RoundReport> step() {
    train();
    score();
    save();
    std::vector<RoundReport> reports;
    for (RunEntry& entry : active_) {
      reports.push_back(entry.report);
      entry.report.scores.clear();
      entry.pieces.clear();
      if (!entry.report.last) entry.run.next_round();
    }
    active_.remove_if([](const RunEntry& entry) { return entry.report.last; });
    prepare_step();
    return reports;
  }

  [[nodiscard]] std::size_t runs_ended() const {
    return plan_.runs.size() - active_.size() - waiting_.size();
  }

  void save_state() {
    std::vector<DeskWork> work;
    std::vector<std::int32_t> runs_left;
    for (RunEntry& entry : active_) {
      runs_left.push_back(entry.report.run);
      entry.run.save_arrays(world_, checkpoints_, work);
      if (entry.report.run % world_.size() != world_.rank()) continue;
      work.emplace_back([this, &entry](ClientDesk&) { entry.save_position(checkpoints_); });
    }
    runner_.run_here(work);
    if (world_.rank() != 0) return;
    // A run that was under way before a resume may now be waiting for memory.
    for (const RunEntry& entry : waiting_) {
      runs_left.push_back(entry.report.run);
      for (const auto& name : checkpoints_.names(entry.run.prefix())) checkpoints_.keep(name);
    }
    Snapshot loop;
    loop.put("runs_left", std::move(runs_left));
    checkpoints_.put(kLoop, loop);
  }

 private:
  /// Returns those that go on from a checkpoint.
  std::vector<RunEntry*> start_waiting_runs() {
    const auto waits = first_that_waits(active_, waiting_, state_bytes_, world_.size());
    std::map<int, std::vector<float>> starts;
    std::vector<RunEntry*> resumed;
    while (waiting_.begin() != waits) {
      RunEntry& entry = waiting_.front();
      const int start = entry.run.run().start;
      if (!starts.contains(start)) starts = {{start, hooks_.starting_weights(start)}};
      entry.run.start(starts.at(start), tools_);
      if (entry.restore_position(checkpoints_)) {
        resumed.push_back(&entry);
      } else {
        entry.run.next_round();
      }
      active_.splice(active_.end(), waiting_, waiting_.begin());
    }
    return resumed;
  }

  RoundJob training_job(RunEntry& entry, std::size_t turn) {
    ActiveRun& run = entry.run;
    const int site = run.reporting()[turn];
    const auto images = static_cast<double>(run.sites()[site].images);
    const auto train = [this, &run, site, turn,
                        images](ClientDesk& desk) -> std::optional<JobOutcome> {
      const std::string name =
          fmt::format("{}: {}", client_name(run.sites()[site].client), run.run().method);
      const NamedRange range(desk.stream.device(), name.c_str());
      const auto advance = [&] { hooks_.advance(images / own_work_); };
      const auto result = run.train(turn, desk, runner_.cached(), checkpoints_.pause(), advance);
      if (!result) return std::nullopt;
      phases_.add({.samples = run.sites()[site].images * run.epochs(), .client_updates = 1});
      return JobOutcome{*result};
    };
    return {training_place(entry, site),
            run.images_of(site),
            train,
            [&run, turn](const JobOutcome& outcome) { run.end_turn(turn, outcome.training); },
            [&run, turn] { return run.has_begun(turn); },
            run.run().sgd_rate};
  }

  /// Turns that ended before a resume are placed too, since a rank must take over what they left.
  void open_rounds() {
    std::vector<RoundJob> jobs;
    for (RunEntry& entry : active_) {
      if (entry.run.closed()) continue;
      for (std::size_t turn = 0; turn < entry.run.reporting().size(); ++turn) {
        jobs.push_back(training_job(entry, turn));
      }
    }
    runner_.place(jobs);
    training_.clear();
    auto job = jobs.begin();
    for (RunEntry& entry : active_) {
      if (entry.run.closed()) continue;
      std::vector<int> ranks(entry.run.reporting().size());
      for (std::size_t turn = 0; turn < ranks.size(); ++turn, ++job) {
        ranks[turn] = job->place.rank;
        if (!entry.run.has_ended(turn)) training_.push_back(std::move(*job));
      }
      entry.run.open_round(ranks, world_.rank(), checkpoints_);
    }
  }

  void prepare_step() {
    phases_.enter("initialise");
    std::vector<RunEntry*> resumed;
    if (!waiting_.empty()) world_.together([&] { resumed = start_waiting_runs(); });
    open_rounds();
    own_work_ = next_work(world_.rank());
    if (resumed.empty()) return;
    phases_.enter("resume");
    world_.together([&] {
      std::vector<DeskWork> work;
      for (RunEntry* entry : resumed) entry->run.restore_arrays(world_, checkpoints_, work);
      runner_.run_here(work);
    });
  }

  void train() {
    runner_.run("train", std::exchange(training_, {}), checkpoints_.pause());
    phases_.enter("average");
    for (RunEntry& entry : active_) {
      if (!entry.run.closed()) entry.run.close_round(entry.report, phases_);
      entry.report.last = entry.report.diverged || entry.run.in_last_round();
    }
  }

  RoundJob scoring_job(RunEntry& entry, std::size_t piece, std::span<const std::int32_t> samples,
                       int model, int client) {
    const auto score = [this, &entry, piece, samples, model](ClientDesk& desk) {
      entry.run.load(model, desk);
      const CachedImages& cached = runner_.cached();
      std::vector<float>& so_far = entry.pieces[piece].probabilities;
      const bool ended = desk.network.predict(cached.images(), cached.rows_of(samples), so_far,
                                              checkpoints_.pause());
      return ended ? std::optional(JobOutcome{.probabilities = so_far}) : std::nullopt;
    };
    return {entry.place_of(model, client, static_cast<double>(samples.size())),
            {samples},
            score,
            [&entry, piece](JobOutcome outcome) {
              entry.pieces[piece] = {std::move(outcome.probabilities), true};
            },
            [&entry, piece] { return !entry.pieces[piece].probabilities.empty(); }};
  }

  void add_scoring_jobs(RunEntry& entry, std::vector<RoundJob>& jobs) {
    std::size_t piece = 0;
    for_each_score(entry, [&](int index, int model) {
      entry.report.scores.push_back({index, entry.client_of(model)});
      const ScoredShard& scored = entry.run.run().scored[index];
      for (const auto samples : scoring_pieces(plan_, scored)) {
        if (piece == entry.pieces.size()) entry.pieces.emplace_back();
        if (!entry.pieces[piece].ended) {
          jobs.push_back(scoring_job(entry, piece, samples, model, scored.client));
        }
        ++piece;
      }
    });
  }

  [[nodiscard]] std::size_t probabilities_in(const RunEntry& entry, int scored) const {
    return plan_.shards[entry.run.run().scored[scored].shard].size() * plan_.graph.classes();
  }

  void score() {
    std::vector<RoundJob> jobs;
    for (RunEntry& entry : active_) {
      if (!entry.report.diverged) add_scoring_jobs(entry, jobs);
    }
    runner_.place(jobs);
    runner_.run("predict", std::move(jobs), checkpoints_.pause());

    for (RunEntry& entry : active_) {
      RoundReport& report = entry.report;
      auto piece = entry.pieces.begin();
      for (ShardScore& score : report.scores) {
        while (score.probabilities.size() < probabilities_in(entry, score.scored)) {
          std::ranges::copy(piece++->probabilities, std::back_inserter(score.probabilities));
        }
      }
      // After a long server step, stale running statistics can overflow a prediction. Training does
      // not use them and mends them, so only the final scores decide.
      if (report.diverged || (report.last && !std::ranges::all_of(report.scores, all_finite))) {
        give_up(entry);
      }
    }
  }

  void give_up(RunEntry& entry) const {
    entry.report.diverged = true;
    entry.report.scores.clear();
    for_each_score(entry, [&](int scored, int model) {
      entry.report.scores.push_back(
          {scored, entry.client_of(model),
           std::vector(probabilities_in(entry, scored), std::numeric_limits<float>::quiet_NaN())});
    });
  }

  void save() {
    std::vector<RoundJob> jobs;
    for (RunEntry& entry : active_) {
      if (!entry.report.last || entry.report.diverged) continue;
      for (const int model : entry.run.final_models()) {
        const auto store = [this, &entry, model](ClientDesk& desk) {
          entry.run.load(model, desk);
          return JobOutcome{.hash = hooks_.save(desk.network.weights())};
        };
        const auto ended = [&entry, place = entry.report.models.size()](JobOutcome outcome) {
          entry.report.models[place].hash = std::move(outcome.hash);
        };
        entry.report.models.push_back({entry.client_of(model)});
        jobs.push_back({entry.place_of(model, kServer, 1), {}, store, ended});
      }
    }
    runner_.place(jobs);
    runner_.run("save", std::move(jobs), {});
  }

  const RoundPlan& plan_;
  RoundHooks hooks_;
  const World& world_;
  PhaseLog& phases_;
  Checkpointer& checkpoints_;
  std::size_t state_bytes_;
  std::list<RunEntry> waiting_;
  std::unique_ptr<Stream> stream_;
  ChosenCollectives server_;
  ServerTools tools_;
  JobRunner runner_;
  std::list<RunEntry> active_;
  std::vector<RoundJob> training_;  ///< Of the next step, run by run.
  double own_work_ = 0;             ///< This rank's part of those.
};

RoundLoop::RoundLoop(const RoundPlan& plan, const RoundResources& resources, RoundHooks hooks,
                     const World& world, Device& device, PhaseLog& phases,
                     Checkpointer& checkpoints)
    : state_(std::make_unique<State>(plan, resources, std::move(hooks), world, device, phases,
                                     checkpoints)) {}

RoundLoop::~RoundLoop() = default;

std::string RoundLoop::description() const { return state_->description(); }
bool RoundLoop::done() const { return state_->done(); }
double RoundLoop::next_work() const { return state_->next_work(); }
double RoundLoop::work_left() const { return state_->work_left(); }
std::vector<RoundReport> RoundLoop::step() { return state_->step(); }
std::size_t RoundLoop::runs_ended() const { return state_->runs_ended(); }
void RoundLoop::save_state() { state_->save_state(); }

}  // namespace fedbench
