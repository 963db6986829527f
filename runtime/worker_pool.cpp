#include "runtime/worker_pool.hpp"

#include <algorithm>
#include <exception>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>

namespace fedbench {
namespace {

/// Hands out tasks so that few networks are compiled: a worker stays with its key while that has
/// tasks, longest first, and then joins the key with the most work left for each of its workers.
class TaskQueue {
 public:
  explicit TaskQueue(std::span<const Task> tasks) {
    for (const Task& task : tasks) {
      if (find(task.key) == nullptr) groups_.push_back({task.key});
      find(task.key)->waiting.push_back(&task);
      find(task.key)->cost += task.cost;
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
    const void* key;
    std::vector<const Task*> waiting;  ///< The longest last.
    double cost = 0;
    int workers = 0;
  };

  Group* find(const void* key) {
    const auto found = std::ranges::find(groups_, key, &Group::key);
    return found == groups_.end() ? nullptr : &*found;
  }

  Group& group_to_join(const Worker& worker) {
    Group* kept = find(worker.key());
    if (kept != nullptr && !kept->waiting.empty()) return *kept;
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

void WorkerPool::run(std::span<const Task> tasks, const Pause& pause) {
  const std::size_t wanted = std::min<std::size_t>(size_, tasks.size());
  while (workers_.size() < wanted)
    workers_.emplace_back(device_.open_stream(options_), workers_.size());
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

}  // namespace fedbench
