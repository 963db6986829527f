#include "runtime/worker_pool.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>

namespace fedbench {
namespace {

/// Hands out tasks so that few networks are compiled: a worker stays with its graph while that has
/// tasks, longest first, and then joins the graph with the most work left for each of its workers.
class TaskQueue {
 public:
  explicit TaskQueue(std::span<const Task> tasks) {
    for (const Task& task : tasks) {
      if (find(task.graph) == nullptr) groups_.push_back({task.graph});
      find(task.graph)->waiting.push_back(&task);
      find(task.graph)->cost += task.cost;
    }
    for (Group& group : groups_) {
      std::ranges::stable_sort(group.waiting, {},
                               [](const Task* task) { return std::pair(task->begun, task->cost); });
    }
  }

  /// Runs tasks until none is left.
  void serve(Worker& worker, const Pause& pause) {
    try {
      Group* group = nullptr;
      while (const Task* task = take(worker, group)) {
        task->run(worker);
        if (pause.wanted()) return;
      }
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct Group {
    const Graph* graph;
    std::vector<const Task*> waiting;  ///< The longest last.
    double cost = 0;
    int workers = 0;
  };

  Group* find(const Graph* graph) {
    const auto found = std::ranges::find(groups_, graph, &Group::graph);
    return found == groups_.end() ? nullptr : &*found;
  }

  Group& group_to_join(const Worker& worker) {
    Group* compiled = find(worker.compiled());
    if (compiled != nullptr && !compiled->waiting.empty()) return *compiled;
    return *std::ranges::max_element(groups_, {}, [](const Group& group) {
      const bool any = !group.waiting.empty();
      return std::tuple(any, any && group.waiting.back()->begun, group.cost / (group.workers + 1));
    });
  }

  const Task* take(const Worker& worker, Group*& group) {
    const std::lock_guard lock(mutex_);
    if (group == nullptr || group->waiting.empty()) {
      group = &group_to_join(worker);
      ++group->workers;
    }
    if (failure_ || group->waiting.empty()) return nullptr;
    const Task* task = group->waiting.back();
    group->waiting.pop_back();
    group->cost -= task->cost;
    return task;
  }

  std::mutex mutex_;
  std::vector<Group> groups_;
  std::exception_ptr failure_;
};

}  // namespace

void Worker::drop_network() {
  compiled_ = nullptr;
  network_.reset();
}

Network& Worker::network(const Graph& graph, const TrainingOptions& options) {
  if (compiled_ != &graph) {
    drop_network();  // First, so that the two never hold memory together.
    network_ = std::make_unique<Network>(*stream_, graph, options);
    compiled_ = &graph;
  }
  return *network_;
}

void WorkerPool::run(std::span<const Task> tasks, const Pause& pause) {
  const std::size_t wanted = std::min<std::size_t>(size_, tasks.size());
  while (workers_.size() < wanted) workers_.emplace_back(device_.open_stream(options_));
  TaskQueue queue(tasks);
  {
    std::vector<std::jthread> threads;
    threads.reserve(wanted);
    for (Worker& worker : std::span(workers_).first(wanted)) {
      threads.emplace_back([&] { queue.serve(worker, pause); });
    }
  }
  queue.rethrow_failure();
}

void WorkerPool::share_out(std::size_t total,
                           const std::function<void(Worker&, std::size_t, std::size_t)>& each) {
  const auto part = divide_up<std::size_t>(total, size_);
  std::vector<Task> tasks;
  for (std::size_t first = 0; first < total; first += part) {
    const std::size_t count = std::min(part, total - first);
    tasks.push_back({.run = [&each, first, count](Worker& worker) { each(worker, first, count); }});
  }
  run(tasks);
}

std::string describe_workers(int rank, int workers, std::string_view collectives) {
  return fmt::format("Rank {} runs {} job{} at a time. Collectives: {}.", rank, workers,
                     workers == 1 ? "" : "s", collectives);
}

int jobs_on_cpu(int threads, const StreamOptions& options) {
  return std::max(1, threads / options.threads);
}

int jobs_that_fit(std::size_t share_bytes, std::size_t other_bytes, std::size_t network_bytes,
                  int most) {
  const double room =
      static_cast<double>(share_bytes) - static_cast<double>(other_bytes) - kGpuRankMargin;
  const double fit = room / (static_cast<double>(network_bytes) + kGpuJobMargin);
  return static_cast<int>(std::clamp<double>(fit, 1, most));
}

}  // namespace fedbench
