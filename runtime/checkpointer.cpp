#include "runtime/checkpointer.hpp"

#include <array>
#include <utility>

#include "core/error.hpp"
#include "mpi/message.hpp"

namespace fedbench {
namespace {

/// How often ranks that work tell the others so, and hear whether to pause. A waiting rank polls
/// eagerly at first, so a shorter beat would take time from ranks that share its cores.
constexpr Seconds kHeartbeat{1};
/// The end of a round is saved ahead of time, for `show`, once the run has gone on for so long and
/// for so many times what the last checkpoint took.
constexpr Seconds kShortestForFree{10};
constexpr double kWorkForFree = 100;

}  // namespace

Pause Checkpointer::pause() const {
  if (setup_.store == nullptr) return {};
  return Pause([this] {
    return called_ || setup_.stop_requested() ||
           (since_taken_.elapsed() >= setup_.interval &&
            since_work_began_.elapsed() >= setup_.shortest_work);
  });
}

bool Checkpointer::work(const std::function<bool()>& part) {
  since_work_began_ = {};
  called_ = false;
  if (world_.size() == 1) {
    const bool ended = part();
    phases_.enter("wait");
    return ended;
  }
  std::future<bool> own = std::async(std::launch::async, part);
  try {
    return await_all(own);
  } catch (...) {
    called_ = true;  // The future waits for its thread.
    throw;
  }
}

bool Checkpointer::await_all(std::future<bool>& own) {
  std::exception_ptr refusal;
  bool ended = false;
  Stopwatch idle;
  std::array<std::int64_t, 4> ranks{};
  auto& [working, unfinished, stopping, refusing] = ranks;
  do {
    if (own.valid() && own.wait_for(kHeartbeat) == std::future_status::ready) {
      try {
        ended = own.get();
      } catch (const InputError&) {
        refusal = std::current_exception();
      }
      phases_.enter("wait");
      idle = {};
    }
    if (!own.valid()) require_within(idle.elapsed(), world_.deadline(), "another rank's work");
    ranks = {own.valid(), !own.valid() && !ended, setup_.stop_requested(), refusal != nullptr};
    world_.sum(ranks);
    if (unfinished + stopping > 0) called_ = true;
  } while (working > 0);
  if (refusing > 0) {
    world_.together([&] {
      if (refusal) std::rethrow_exception(refusal);
    });
  }
  return unfinished == 0;
}

void Checkpointer::take() {
  const Stopwatch taking;
  const std::string phase = phases_.current();
  phases_.enter("checkpoint");
  save_();
  phases_.count("checkpoint", std::exchange(next_bytes_, 0));

  const auto ranks = gather(world_, std::pair(setup_.stop_requested(), std::exchange(next_, {})));
  bool stopping = false;
  latest_.clear();
  for (const auto& [asked, files] : ranks) {
    stopping |= asked;
    latest_.insert(files.begin(), files.end());
  }
  setup_.commit(latest_, stopping);
  if (stopping) throw Interrupted("stopped by a signal, with a checkpoint saved");
  last_cost_ = taking.elapsed();
  since_taken_ = {};
  phases_.enter(phase);
}

void Checkpointer::offer() {
  if (setup_.store == nullptr) return;
  const Seconds free = std::max(kShortestForFree, kWorkForFree * last_cost_);
  std::int64_t wanted =
      setup_.stop_requested() || since_taken_.elapsed() >= std::min(setup_.interval, free);
  world_.sum({&wanted, 1});
  if (wanted > 0) take();
}

std::vector<std::string> Checkpointer::names(std::string_view prefix) const {
  std::vector<std::string> found;
  for (auto file = latest_.lower_bound(prefix);
       file != latest_.end() && file->first.starts_with(prefix); ++file) {
    found.push_back(file->first);
  }
  return found;
}

Snapshot Checkpointer::load(std::string_view name) const {
  const auto file = latest_.find(name);
  if (file == latest_.end()) Snapshot::refuse(name);
  return Snapshot::load(*setup_.store, file->second);
}

void Checkpointer::put(const std::string& name, const Snapshot& state) {
  std::string file = state.store(*setup_.store);
  const std::lock_guard lock(mutex_);
  next_[name] = std::move(file);
  next_bytes_ += state.bytes();
}

bool Checkpointer::keep(const std::string& name) {
  const auto file = latest_.find(name);
  if (file == latest_.end()) return false;
  const std::lock_guard lock(mutex_);
  next_.insert(*file);
  return true;
}

}  // namespace fedbench
