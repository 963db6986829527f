#include "runtime/phase_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "mpi/message.hpp"
#include "runtime/peak_memory.hpp"

namespace fedbench {
namespace {

constexpr std::array<std::string_view, 6> kPhases{"load",        "train", "evaluate",
                                                  "communicate", "wait",  "checkpoint"};

/// One rank's part of a row of "work".
struct RankWork {
  std::int64_t samples = 0;
  std::int64_t client_updates = 0;
  double flops = 0;
  std::int64_t peak_memory_bytes = 0;
  std::int64_t peak_device_bytes = 0;

  void add(const RankWork& other) {
    samples += other.samples;
    client_updates += other.client_updates;
    flops += other.flops;
    peak_memory_bytes = std::max(peak_memory_bytes, other.peak_memory_bytes);
    peak_device_bytes = std::max(peak_device_bytes, other.peak_device_bytes);
  }
};

/// The rows of one span of rounds. A checkpoint may have written some of them already.
class RoundRows {
 public:
  /// Takes the span's rows off the end of the tables.
  RoundRows(int first_round, int last_round, Tables& tables)
      : round_(first_round),
        last_round_(last_round),
        timing_(tables["timing"]),
        detail_(tables["timing_detail"]),
        work_(tables["work"]) {
    // A span that an earlier session began on other ranks goes on, if this one overlaps it.
    if (work_.rows() > 0) {
      const std::int64_t begun = work_.integers("round").back();
      if (round_ <= work_.integers(work_.has("last_round") ? "last_round" : "round").back())
        round_ = begun;
    }
    take_last_round(timing_);
    const Table detail = take_last_round(detail_);
    for (std::size_t row = 0; row < detail.rows(); ++row) {
      add(detail.integers("rank")[row], detail.texts("activity")[row], detail.reals("seconds")[row],
          detail.integers("bytes")[row]);
    }
    const Table work = take_last_round(work_);
    for (std::size_t row = 0; row < work.rows(); ++row) {
      add(work.integers("rank")[row],
          {work.integers("samples")[row], work.integers("client_updates")[row],
           work.reals("flops")[row], work.integers("peak_memory_bytes")[row],
           work.integers("peak_device_bytes")[row]});
    }
  }

  void add(std::int64_t rank, const std::string& activity, double seconds, std::int64_t bytes) {
    auto& total = ranks_[rank].activities[activity];
    total = {total.first + seconds, total.second + bytes};
  }
  void add(std::int64_t rank, const RankWork& work) { ranks_[rank].work.add(work); }

  void write() const {
    for (const auto& [rank, own] : ranks_) {
      const Row place{{"round", round_}, {"rank", rank}};
      const Row end{{"last_round", last_round_}};
      for (const std::string_view phase : kPhases)
        write_phase(place + Row{{"phase", phase}}, end, own);
      work_.append(place +
                   Row{{"samples", own.work.samples},
                       {"client_updates", own.work.client_updates},
                       {"flops", own.work.flops},
                       {"peak_memory_bytes", own.work.peak_memory_bytes},
                       {"peak_device_bytes", own.work.peak_device_bytes}} +
                   end);
    }
  }

 private:
  struct Rank {
    std::map<std::string, std::pair<double, std::int64_t>> activities;  ///< Seconds and bytes.
    RankWork work;
  };

  Table take_last_round(Table& table) const {
    std::size_t first = table.rows();
    while (first > 0 && table.integers("round")[first - 1] == round_) --first;
    Table taken = table.slice(first, table.rows());
    table.truncate(first);
    return taken;
  }

  void write_phase(const Row& place, const Row& end, const Rank& own) const {
    double all_seconds = 0;
    std::int64_t all_bytes = 0;
    for (const auto& [activity, total] : own.activities) {
      if (phase_of(activity) != std::get<std::string>(place.back().value)) continue;
      const auto [seconds, bytes] = total;
      detail_.append(place + Row{{"activity", activity}, {"seconds", seconds}, {"bytes", bytes}} +
                     end);
      all_seconds += seconds;
      all_bytes += bytes;
    }
    timing_.append(place + Row{{"seconds", all_seconds}, {"bytes", all_bytes}} + end);
  }

  std::int64_t round_;
  int last_round_;
  Table& timing_;
  Table& detail_;
  Table& work_;
  std::map<std::int64_t, Rank> ranks_;
};

}  // namespace

std::string_view phase_of(std::string_view activity) {
  if (const auto* phase = std::ranges::find(kPhases, activity); phase != kPhases.end())
    return *phase;
  if (activity == "predict" || activity == "vote") return "evaluate";
  if (activity == "move" || activity == "gather" || activity == "average") return "communicate";
  return activity == "save" || activity == "resume" ? "checkpoint" : "load";
}

int span_start(int round, int ranks) {
  // Each doubling of the rounds has so many spans.
  const unsigned spans = std::bit_floor(std::max(256U / ranks, 4U));
  const unsigned length = std::max(std::bit_floor(static_cast<unsigned>(round)) / spans, 1U);
  return static_cast<int>(round - round % length);
}

std::string client_name(int client) {
  return client < 0 ? "central" : fmt::format("client {}", client);
}

void PhaseLog::book_time() {
  if (activity_.empty()) return;
  const double seconds = std::exchange(since_, {}).elapsed().count();
  const std::lock_guard lock(mutex_);
  const double scoring =
      work_.scoring_seconds > 0 ? seconds * work_.scoring_seconds / work_.seconds : 0;
  work_.seconds = work_.scoring_seconds = 0;
  totals_[activity_].seconds += seconds - scoring;
  if (scoring > 0) totals_["evaluate"].seconds += scoring;
}

void PhaseLog::open_range(const std::string& name) {
  if (device_ == nullptr) return;
  device_->push_range(name.c_str());
  ++open_ranges_;
}

void PhaseLog::close_ranges() {
  for (; open_ranges_ > 0; --open_ranges_) device_->pop_range();
}

void PhaseLog::enter(const std::string& activity) {
  book_time();
  activity_ = activity;
  if (device_ == nullptr) return;
  if (open_ranges_ == 0) open_range("set-up");
  if (open_ranges_ == 2) {
    device_->pop_range();
    --open_ranges_;
  }
  const std::string_view phase = phase_of(activity);
  open_range(phase == activity ? activity : fmt::format("{}: {}", phase, activity));
}

void PhaseLog::enter_round(int round) {
  round_ = round;
  close_ranges();
  open_range(fmt::format("round {}", round));
}

void PhaseLog::add(const WorkDone& work) {
  const std::lock_guard lock(mutex_);
  work_ = {work_.samples + work.samples, work_.client_updates + work.client_updates,
           work_.seconds + work.seconds, work_.scoring_seconds + work.scoring_seconds};
}

bool PhaseLog::ends_span(const World& world) const {
  return span_start(round_ + 1, world.size()) > round_;
}

void PhaseLog::flush(const World& world, Tables& measurements) {
  book_time();
  const WorkDone done = std::exchange(work_, {});
  RankWork work{done.samples, done.client_updates, 0, peak_resident_bytes()};
  if (device_ != nullptr) {
    work.flops = device_->take_flops();
    work.peak_device_bytes = static_cast<std::int64_t>(device_->peak_bytes());
  }
  const auto ranks = gather_on_rank_0(world, std::pair(work, std::exchange(totals_, {})));
  if (world.rank() != 0) return;
  RoundRows rows(span_start(round_, world.size()), round_, measurements);
  for (int rank = 0; rank < world.size(); ++rank) {
    rows.add(rank, ranks[rank].first);
    for (const auto& [activity, total] : ranks[rank].second) {
      rows.add(rank, activity, total.seconds, total.bytes);
    }
  }
  rows.write();
}

}  // namespace fedbench
