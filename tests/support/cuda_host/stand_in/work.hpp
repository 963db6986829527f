// Queued work as a graph of tasks. Nothing runs until something waits for it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

namespace cuda_host {

using Task = std::function<void()>;
/// Names a task. 0 names none.
using Ticket = std::uint64_t;

class Work {
 public:
  /// `after` starts with the task before this one in its own stream.
  Ticket add(Task task, std::vector<Ticket> after);
  /// Runs the task and all that it comes after, and nothing else.
  void finish(Ticket ticket);
  void finish_all();

  [[nodiscard]] bool is_pending(Ticket ticket) const { return pending_.contains(ticket); }
  /// Whether finishing this task would finish them all.
  [[nodiscard]] bool ends_with(Ticket ticket) const;

 private:
  struct Node {
    Task task;
    std::vector<Ticket> after;
  };

  std::map<Ticket, Node> pending_;
  Ticket last_ = 0;
};

}  // namespace cuda_host
