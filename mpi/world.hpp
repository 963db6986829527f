// The ranks of a run, and messages between their host memories. No type of MPI's shows here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mpi/deadline.hpp"
#include "mpi/session.hpp"

namespace fedbench {

class Heartbeat;

struct Send {
  int rank;
  std::span<const std::byte> bytes;
};
struct Receive {
  int rank;
  std::span<std::byte> bytes;
};

/// The ranks under mpirun or srun, or one rank with no launcher. A process makes one world, or one
/// at a time within an MpiSession, and only the thread that made it may use it.
///
/// Every rank must make the same calls to the methods from `barrier` on, in the same order.
/// Messages may have any size. A wait sleeps, and throws once it has lasted longer than the
/// deadline. A rank that stops answering ends the job sooner: see Heartbeat.
class World {
 public:
  World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  /// Waits for every rank, so a rank that fails alone must call `abort` instead.
  ~World();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  /// This rank's index among the ranks on its node.
  [[nodiscard]] int local_rank() const { return local_rank_; }
  [[nodiscard]] int local_size() const { return local_size_; }
  /// Each rank's host name.
  [[nodiscard]] const std::vector<std::string>& hosts() const { return hosts_; }
  /// This rank's share of its CPUs, given the other ranks that may run on them; at least 1.
  [[nodiscard]] int fair_cores() const { return fair_cores_; }
  /// Such as "Open MPI v4.1.4".
  static std::string library_version();

  [[nodiscard]] Seconds deadline() const { return deadline_; }
  void set_deadline(Seconds deadline) { deadline_ = deadline; }
  /// The longest silence of a rank. Every rank sets the same, just after a message among all.
  void set_heartbeat(Seconds limit);

  /// Ends every rank at once with this exit code.
  [[noreturn]] static void abort(int exit_code);

  void barrier() const;
  /// `bytes` has the same length on every rank.
  void broadcast(std::span<std::byte> bytes, int root) const;
  /// The root's text; the others' is ignored.
  [[nodiscard]] std::string broadcast_text(std::string text, int root = 0) const;
  /// Every rank's bytes, in rank order. Their lengths may differ.
  [[nodiscard]] std::vector<std::string> all_gather(std::string_view mine) const;
  /// The same on rank 0, and nothing on the others.
  [[nodiscard]] std::vector<std::string> gather_on_rank_0(std::string_view mine) const;
  /// Whether it holds on every rank.
  [[nodiscard]] bool all_agree(bool holds) const;
  /// Replaces each value with its sum over the P ranks. A rank sends 2 (P - 1) / P of the values,
  /// in 2 ceil(log2 P) messages for each 4 MiB.
  void sum(std::span<std::int64_t> values) const;
  void sum(std::span<float> values) const;
  /// Between two ranks, sends meet receives in the order listed, and their lengths must agree.
  void exchange(std::span<const Send> sends, std::span<const Receive> receives) const;

  /// Runs `work`, which must send no message. If that throws an InputError or a CheckFailed on any
  /// rank, every rank throws the lowest such rank's, so that it can be reported once.
  void together(const std::function<void()>& work) const;

 private:
  explicit World(const std::vector<int>& cpus);

  MpiSession session_;
  Communicator ranks_;
  int rank_ = 0;
  int size_ = 1;
  int local_rank_ = 0;
  int local_size_ = 1;
  int fair_cores_ = 1;
  std::vector<std::string> hosts_;
  std::unique_ptr<Heartbeat> heartbeat_;  ///< None for a lone rank.
  Seconds deadline_ = std::chrono::hours(24);
};

}  // namespace fedbench
