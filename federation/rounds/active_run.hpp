// A method run that is under way: its models and its clients' state, as far as they are on this
// rank.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "federation/round_loop.hpp"
#include "federation/rounds/server.hpp"
#include "federation/trainers/image_cache.hpp"
#include "federation/trainers/paused_job.hpp"

namespace fedbench {

/// A worker's network, and its memory for one client at a time.
struct ClientDesk {
  ClientDesk(Worker& worker, const RoundPlan& plan, float rate);

  float sgd_rate;  ///< Of the runs that it trains.
  Stream& stream;
  Network& network;
  L2Norm norm;
  Buffer weights;
  DeviceArrays payloads;
  DeviceArrays state_before;          ///< The client's, for a turn that pauses to start from again.
  std::set<std::size_t> batches_run;  ///< The sizes that the network has set itself up for.
};

using DeskWork = std::function<void(ClientDesk&)>;

/// Where a model is trained: at a client or, under `central`, at the one place that has all images.
struct Site {
  int client = kServer;
  std::vector<int> owners;  ///< The clients whose images it has.
  std::int64_t images = 0;
  int rank = -1;       ///< That holds its state, once it has any.
  int last_round = 0;  ///< In which it has trained.
  DeviceArrays state;
  Buffer optimiser;

  [[nodiscard]] bool trained() const { return last_round > 0; }
};

/// Models are named by their site's place in `sites()`, or by this.
inline constexpr int kGlobalModel = -1;

struct SiteResult {
  double loss = 0;
  bool sound = true;  ///< If not, the run has diverged.
  double seconds = 0;
};

/// Every rank makes the same calls, except for those that take a desk: workers make those, several
/// at a time, for a site with state on its rank alone.
class ActiveRun {
 public:
  /// Allocates nothing on the device. Throws InputError as check_run does.
  ActiveRun(const RoundPlan& plan, int index);

  /// About what a rank will hold for it.
  [[nodiscard]] std::size_t bytes(int ranks) const;
  void start(std::span<const float> weights, ServerTools& tools);

  [[nodiscard]] const MethodRun& run() const { return run_; }
  [[nodiscard]] const StrategyNeeds& needs() const { return needs_; }
  [[nodiscard]] std::span<const Site> sites() const { return sites_; }
  [[nodiscard]] std::vector<std::span<const std::int32_t>> images_of(int site) const;
  [[nodiscard]] int round() const { return round_; }
  [[nodiscard]] int epochs() const { return epochs_; }  ///< In a round.
  [[nodiscard]] bool in_last_round() const { return round_ == rounds_; }
  [[nodiscard]] bool scores_along_way() const;
  /// The images, once for each epoch, that the rounds after this one are expected to train on.
  [[nodiscard]] double later_work() const;

  void next_round();
  /// The sites that train in this round. A site's place among them is its turn.
  [[nodiscard]] std::span<const std::int32_t> reporting() const { return attendance_.reporting; }
  /// With a rank for each turn: a site that has state stays there.
  void settle_sites(std::span<const int> ranks);
  /// Does that too.
  void open_round(std::span<const int> ranks, int own_rank, Checkpointer& checkpoints);
  /// Gives nothing if it paused.
  std::optional<SiteResult> train(std::size_t turn, ClientDesk& desk, const CachedImages& cached,
                                  const Pause& pause, const std::function<void()>& after_epoch);
  [[nodiscard]] bool has_begun(std::size_t turn) const { return own_turns_.at(turn).begun(); }
  void end_turn(std::size_t turn, const SiteResult& result);
  [[nodiscard]] bool has_ended(std::size_t turn) const { return results_[turn].has_value(); }
  /// Aggregates, and fills in the report as far as training decides it.
  void close_round(RoundReport& report, PhaseLog& phases);
  [[nodiscard]] bool closed() const { return closed_; }
  /// Of a round whose turns have all ended.
  [[nodiscard]] std::vector<ClientTraining> trainings() const;

  // For checkpoints. The position is small, and every rank knows it. The rest is work for desks.
  /// What the names of its files begin with.
  [[nodiscard]] const std::string& prefix() const { return prefix_; }
  void save_position(Snapshot& position) const;
  void save_arrays(const World& world, Checkpointer& checkpoints, std::vector<DeskWork>& work);
  /// In place of next_round.
  void restore_position(const Snapshot& position);
  /// After open_round, unless the round is closed.
  void restore_arrays(const World& world, const Checkpointer& checkpoints,
                      std::vector<DeskWork>& work);

  [[nodiscard]] std::vector<int> models_that_score(const ScoredShard& shard) const;
  [[nodiscard]] std::vector<int> final_models() const;
  /// Gives that model to the desk's network.
  void load(int model, ClientDesk& desk) const;

 private:
  /// A turn between two calls.
  struct TurnProgress {
    int epochs = 0;    ///< That have ended.
    EpochPlace place;  ///< In the next.
    double seconds = 0;
  };

  [[nodiscard]] DeviceSpan global() const { return {global_.as<float>(), plan_.graph.size}; }
  [[nodiscard]] ClientFault fault_of(int client) const;
  [[nodiscard]] std::vector<int> trained_sites() const;
  [[nodiscard]] ClientContext begin_turn(const Site& site, ClientDesk& desk) const;
  void warm_up(const Site& site, ClientDesk& desk, const CachedImages& cached) const;
  [[nodiscard]] bool send(std::size_t turn, const ClientContext& client, ClientDesk& desk);
  std::optional<double> run_epochs(const Site& site, ClientDesk& desk, const CachedImages& cached,
                                   TurnProgress& progress, const Pause& pause,
                                   const std::function<void()>& after_epoch) const;
  [[nodiscard]] std::string name_in_round(std::string_view part) const;
  [[nodiscard]] std::string server_name() const;
  [[nodiscard]] std::string site_name(std::size_t site) const;

  const RoundPlan& plan_;
  int index_;
  std::string prefix_;
  const MethodRun& run_;
  const Method& method_;
  WeightLayout layout_;
  std::vector<std::int64_t> images_;  ///< Each client's.
  std::unique_ptr<Strategy> strategy_;
  StrategyNeeds needs_;
  std::vector<Site> sites_;
  int rounds_ = 0;
  int epochs_ = 0;

  Buffer global_;                   ///< For a baseline, the starting model.
  std::unique_ptr<Server> server_;  ///< Null for a baseline.
  int round_ = 0;
  Attendance attendance_;
  std::vector<std::optional<SiteResult>> results_;  ///< By turn.
  std::map<std::size_t, PausedJob> own_turns_;      ///< This rank's.
  bool closed_ = false;
};

}  // namespace fedbench
