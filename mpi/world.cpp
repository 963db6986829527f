#include "mpi/world.hpp"

#include <mpi.h>
#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/error.hpp"
#include "mpi/circulant.hpp"
#include "mpi/gpu_binding.hpp"
#include "mpi/heartbeat.hpp"
#include "mpi/lock.hpp"
#include "mpi/message.hpp"

namespace fedbench {
namespace {

/// MPI counts in `int`, so a message goes in pieces. A short piece also ends before the wait for it
/// has begun to pause for long.
constexpr std::size_t kPieceBytes = std::size_t{4} << 20;

/// Calls `each(start, count)` for consecutive pieces of `values`.
template <class T, class Each>
void in_pieces(std::span<T> values, Each each) {
  constexpr std::size_t kPiece = kPieceBytes / sizeof(T);
  for (std::size_t first = 0; first < values.size(); first += kPiece) {
    each(values.data() + first, static_cast<int>(std::min(kPiece, values.size() - first)));
  }
}

void wait_for(MPI_Request& request, Seconds deadline, std::string_view what) {
  // One test moves only a few fragments of a message, so a poll is a burst of them.
  constexpr int kTestsInAPoll = 256;
  const auto done = [&request] {
    const std::lock_guard lock(mpi_mutex());
    int flag = 0;
    for (int test = 0; test < kTestsInAPoll && flag == 0; ++test) {
      MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    }
    return flag != 0;
  };
  wait_until(done, deadline, what);
}

/// Runs the non-blocking call `start(request)` to its end.
template <class Start>
void complete(Seconds deadline, std::string_view what, Start start) {
  MPI_Request request = MPI_REQUEST_NULL;
  {
    const std::lock_guard lock(mpi_mutex());
    start(&request);
  }
  wait_for(request, deadline, what);
}

/// One block for each rank, laid out from this rank's own on, as circulant.hpp numbers them.
template <class T>
class Blocks {
 public:
  /// `length_of(rank)` is the length of that rank's block. An empty block is never sent.
  Blocks(const World& world, const auto& length_of) : world_(world), starts_(world.size() + 1) {
    for (int block = 0; block < world.size(); ++block)
      starts_[block + 1] = starts_[block] + length_of(ahead(block));
    values_ = std::make_unique_for_overwrite<T[]>(starts_.back());  // NOLINT(*-c-arrays)
  }

  [[nodiscard]] std::span<T> range(int first, int end) const {
    return {values_.get() + starts_[first], starts_[end] - starts_[first]};
  }

  /// Makes block 0 the sum of all ranks' copies of it.
  void reduce_scatter() const {
    const auto theirs =
        std::make_unique_for_overwrite<T[]>(starts_[world_.size() / 2]);  // NOLINT(*-c-arrays)
    for (const auto [skip, end] : circulant_steps(world_.size())) {
      const std::span<T> own = range(0, end - skip);
      shift(range(skip, end), skip, {theirs.get(), own.size()});
      std::transform(own.begin(), own.end(), theirs.get(), own.begin(), std::plus());
    }
  }

  /// Fills every other block with its rank's block 0.
  void all_gather() const {
    const std::vector<CirculantStep> steps = circulant_steps(world_.size());
    for (auto step = steps.rbegin(); step != steps.rend(); ++step)
      shift(range(0, step->end - step->skip), -step->skip, range(step->skip, step->end));
  }

 private:
  [[nodiscard]] int ahead(int ranks) const {
    return (world_.rank() + ranks + world_.size()) % world_.size();
  }
  void shift(std::span<const T> sent, int ranks, std::span<T> received) const {
    world_.exchange(std::array{Send{ahead(ranks), std::as_bytes(sent)}},
                    std::array{Receive{ahead(-ranks), std::as_writable_bytes(received)}});
  }

  const World& world_;
  std::vector<std::size_t> starts_;
  std::unique_ptr<T[]> values_;  // NOLINT(*-c-arrays)
};

/// MPI's own non-blocking all-reduce may be a tree, whose root sends the whole sum log P times.
template <class T>
void sum_over_ranks(const World& world, std::span<T> values) {
  // So few values are rank 0's block alone. They then go up and down a tree, in 2 (P - 1) messages.
  constexpr std::int64_t kFew = 8;
  if (world.size() == 1) return;
  in_pieces(values, [&](T* piece, std::int64_t count) {
    const auto start_of = [&](std::int64_t rank) {
      return count <= kFew && rank > 0 ? count : count * rank / world.size();
    };
    const Blocks<T> blocks(world, [&](int rank) { return start_of(rank + 1) - start_of(rank); });
    const std::span<T> all = blocks.range(0, world.size());
    const std::int64_t own = start_of(world.rank());
    std::rotate_copy(piece, piece + own, piece + count, all.begin());
    blocks.reduce_scatter();
    blocks.all_gather();
    std::rotate_copy(all.begin(), all.end() - own, all.end(), piece);
  });
}

/// Each CPU is divided evenly among the node's ranks that may run on it.
int share_of(const std::vector<int>& cpus, MPI_Comm node) {
  std::vector<int> users(CPU_SETSIZE);
  for (const int cpu : cpus) users[cpu] = 1;
  MPI_Allreduce(MPI_IN_PLACE, users.data(), CPU_SETSIZE, MPI_INT, MPI_SUM, node);
  double share = 1e-6;  // So that thirds which sum to a whole number round down to it.
  for (const int cpu : cpus) share += 1.0 / users[cpu];
  return std::max(1, static_cast<int>(share));
}

enum class Outcome : std::uint8_t { done, bad_input, check_failed };

}  // namespace

World::World() : World(thread_cpus()) {}

/// The CPUs are those from before MPI starts, which may bind the thread.
World::World(const std::vector<int>& cpus) {
  MPI_Comm_rank(MPI_Comm_f2c(ranks_.handle()), &rank_);
  MPI_Comm_size(MPI_Comm_f2c(ranks_.handle()), &size_);

  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_Comm_f2c(ranks_.handle()), MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL,
                      &node);
  MPI_Comm_rank(node, &local_rank_);
  MPI_Comm_size(node, &local_size_);
  fair_cores_ = share_of(cpus, node);
  MPI_Comm_free(&node);

  utsname names{};
  uname(&names);
  hosts_ = all_gather(names.nodename);
  if (size_ > 1) heartbeat_ = std::make_unique<Heartbeat>(rank_, hosts_);
}

World::~World() = default;

void World::set_heartbeat(Seconds limit) {
  if (heartbeat_) heartbeat_->set_limit(limit);
}

std::string World::library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  const std::lock_guard lock(mpi_mutex());
  MPI_Get_library_version(text.data(), &length);
  std::string version(text.data());
  std::ranges::replace(version, '\t', ' ');  // MPICH writes "MPICH Version:\t4.0.2".
  return version.substr(0, version.find_first_of(",\n"));
}

void World::abort(int exit_code) {
  const std::lock_guard lock(mpi_mutex());
  MPI_Abort(MPI_COMM_WORLD, exit_code);
  std::_Exit(exit_code);
}

void World::barrier() const {
  complete(deadline_, "a barrier",
           [this](MPI_Request* request) { MPI_Ibarrier(MPI_Comm_f2c(ranks_.handle()), request); });
}

void World::broadcast(std::span<std::byte> bytes, int root) const {
  in_pieces(bytes, [&](std::byte* piece, int count) {
    complete(deadline_, "a broadcast", [&](MPI_Request* request) {
      MPI_Ibcast(piece, count, MPI_BYTE, root, MPI_Comm_f2c(ranks_.handle()), request);
    });
  });
}

std::string World::broadcast_text(std::string text, int root) const {
  std::size_t length = text.size();
  broadcast(std::as_writable_bytes(std::span(&length, 1)), root);
  text.resize(length);
  broadcast(std::as_writable_bytes(std::span(text)), root);
  return text;
}

std::vector<std::string> World::all_gather(std::string_view mine) const {
  const Blocks<std::size_t> lengths(*this, [](int) { return 1; });
  lengths.range(0, 1).front() = mine.size();
  lengths.all_gather();
  const auto block_of = [this](int rank) { return (rank + size_ - rank_) % size_; };
  const Blocks<char> texts(*this,
                           [&](int rank) { return lengths.range(0, size_)[block_of(rank)]; });
  std::ranges::copy(mine, texts.range(0, 1).begin());
  texts.all_gather();
  std::vector<std::string> all(size_);
  for (int rank = 0; rank < size_; ++rank) {
    const std::span<char> text = texts.range(block_of(rank), block_of(rank) + 1);
    all[rank].assign(text.begin(), text.end());
  }
  return all;
}

std::vector<std::string> World::gather_on_rank_0(std::string_view mine) const {
  if (rank_ != 0) {
    const std::array length{mine.size()};
    exchange(std::array{Send{0, std::as_bytes(std::span(length))},
                        Send{0, std::as_bytes(std::span(mine))}},
             {});
    return {};
  }
  std::vector<std::size_t> lengths(size_);
  std::vector<Receive> receives;
  for (int rank = 1; rank < size_; ++rank)
    receives.push_back({rank, std::as_writable_bytes(std::span(&lengths[rank], 1))});
  exchange({}, receives);
  std::vector<std::string> all(size_);
  all.front() = mine;
  for (auto& [rank, bytes] : receives) {
    all[rank].resize(lengths[rank]);
    bytes = std::as_writable_bytes(std::span(all[rank]));
  }
  exchange({}, receives);
  return all;
}

bool World::all_agree(bool holds) const {
  std::array<std::int64_t, 1> dissent{holds ? 0 : 1};
  sum(dissent);
  return dissent.front() == 0;
}

/// As unsigned numbers, since masked sums wrap.
void World::sum(std::span<std::int64_t> values) const {
  sum_over_ranks(*this, std::span(reinterpret_cast<std::uint64_t*>(values.data()), values.size()));
}

void World::sum(std::span<float> values) const { sum_over_ranks(*this, values); }

void World::exchange(std::span<const Send> sends, std::span<const Receive> receives) const {
  std::vector<MPI_Request> requests;
  std::unique_lock lock(mpi_mutex());
  for (const Receive& receive : receives) {
    in_pieces(receive.bytes, [&](std::byte* piece, int count) {
      MPI_Irecv(piece, count, MPI_BYTE, receive.rank, 0, MPI_Comm_f2c(ranks_.handle()),
                &requests.emplace_back());
    });
  }
  for (const Send& send : sends) {
    in_pieces(send.bytes, [&](const std::byte* piece, int count) {
      MPI_Isend(piece, count, MPI_BYTE, send.rank, 0, MPI_Comm_f2c(ranks_.handle()),
                &requests.emplace_back());
    });
  }
  lock.unlock();
  for (MPI_Request& request : requests) wait_for(request, deadline_, "a message between ranks");
}

void World::together(const std::function<void()>& work) const {
  Outcome outcome = Outcome::done;
  std::string text;
  try {
    work();
  } catch (const InputError& error) {
    outcome = Outcome::bad_input;
    text = error.what();
  } catch (const CheckFailed& error) {
    outcome = Outcome::check_failed;
    text = error.what();
  }
  if (all_agree(outcome == Outcome::done)) return;
  for (const auto& [theirs, message] : gather(*this, std::pair(outcome, text))) {
    if (theirs == Outcome::bad_input) throw InputError(message);
    if (theirs == Outcome::check_failed) throw CheckFailed(message);
  }
}

}  // namespace fedbench
