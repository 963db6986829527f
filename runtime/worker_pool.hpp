// The jobs of one rank, side by side: on the CPU a thread each, and on a GPU a stream each.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/device.hpp"
#include "models/network.hpp"

namespace fedbench {

/// What a task may use. It lasts for the whole run.
class Worker {
 public:
  explicit Worker(std::unique_ptr<Stream> stream) : stream_(std::move(stream)) {}

  [[nodiscard]] Stream& stream() const { return *stream_; }
  /// Compiles a network only if the last one was for another graph. A graph is known by its
  /// address, and must come with the same options until drop_network.
  Network& network(const Graph& graph, const TrainingOptions& options);
  void drop_network();
  [[nodiscard]] const Graph* compiled() const { return compiled_; }

 private:
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Network> network_;
  const Graph* compiled_ = nullptr;
};

struct Task {
  const Graph* graph = nullptr;  ///< The one whose network it will ask for, if any.
  double cost = 1;
  std::function<void(Worker&)> run;
  bool begun = false;  ///< It has paused, and goes first, so that few are ever half done.
};

class WorkerPool {
 public:
  WorkerPool(Device& device, const StreamOptions& options, int size)
      : device_(device), options_(options), size_(size) {}

  [[nodiscard]] int size() const { return size_; }

  /// Runs every task, in no promised order. After an exception no further task starts, and it is
  /// thrown again here once those under way have ended. Nor does a worker go on to another once
  /// `pause` is wanted.
  void run(std::span<const Task> tasks, const Pause& pause = {});
  /// Cuts [0, total) into a part for each worker, and runs `each(worker, first, count)` on them.
  void share_out(std::size_t total,
                 const std::function<void(Worker&, std::size_t, std::size_t)>& each);

 private:
  Device& device_;
  StreamOptions options_;
  int size_;
  std::vector<Worker> workers_;
};

/// Such as "Rank 0 runs 2 jobs at a time. Collectives: MPI."
std::string describe_workers(int rank, int workers, std::string_view collectives);

/// The bytes of a GPU that are allowed for a rank's context and libraries, and for each stream's
/// cuDNN and cuBLAS workspace.
inline constexpr double kGpuRankMargin = 1.5 * (1 << 30);
inline constexpr double kGpuJobMargin = 1.5 * (1 << 30);

/// How many jobs share so many threads.
int jobs_on_cpu(int threads, const StreamOptions& options);
/// How many networks of `network_bytes` fit a rank's share of a GPU beside `other_bytes`, from 1 to
/// `most`. It goes by the GPU's total memory, never by what happens to be free.
int jobs_that_fit(std::size_t share_bytes, std::size_t other_bytes, std::size_t network_bytes,
                  int most);

}  // namespace fedbench
