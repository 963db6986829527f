// The jobs of one rank, side by side: on the CPU a thread each, and on a GPU a stream each.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "kernels/device.hpp"
#include "models/pause.hpp"

namespace fedbench {

/// One thread's stream, and what it keeps from one job to the next.
class Worker {
 public:
  Worker(std::unique_ptr<Stream> stream, int index) : stream_(std::move(stream)), index_(index) {}

  [[nodiscard]] Stream& stream() const { return *stream_; }
  [[nodiscard]] int index() const { return index_; }

  /// The worker keeps one object, such as a compiled network. It makes a new one from `arguments`
  /// only if the last was for another key. One key must always come with one type.
  template <class T, class... Arguments>
  T& keep(const void* key, Arguments&&... arguments) {
    if (key_ != key) {
      key_ = nullptr;
      kept_.reset();  // First, so that the two never hold memory together.
      kept_ = std::make_shared<T>(std::forward<Arguments>(arguments)...);
      key_ = key;
    }
    return *static_cast<T*>(kept_.get());
  }
  [[nodiscard]] const void* key() const { return key_; }

 private:
  std::unique_ptr<Stream> stream_;
  int index_;
  std::shared_ptr<void> kept_;
  const void* key_ = nullptr;
};

struct Task {
  const void* key = nullptr;  ///< What it will give to Worker::keep, if anything.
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

}  // namespace fedbench
