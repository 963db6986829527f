#include "tests/support/cuda_host/stand_in/work.hpp"

#include <algorithm>
#include <utility>

#include "tests/support/cuda_host/stand_in/controls.hpp"
#include "tests/support/cuda_host/stand_in/refusal.hpp"

namespace cuda_host {

Ticket Work::add(Task task, std::vector<Ticket> after) {
  pending_[++last_] = {std::move(task), std::move(after)};
  return last_;
}

void Work::finish(Ticket ticket) {
  for (std::vector<Ticket> stack{ticket}; !stack.empty();) {
    const auto node = pending_.find(stack.back());
    if (node == pending_.end()) {
      stack.pop_back();
    } else if (std::vector<Ticket> after = std::exchange(node->second.after, {}); !after.empty()) {
      if (order == Order::forward) std::ranges::reverse(after);
      stack.insert(stack.end(), after.begin(), after.end());
    } else if (const Task task = std::move(pending_.extract(node).mapped().task)) {
      try {
        task();
      } catch (const Refusal& refusal) {
        fault(refusal.reason);
      }
    }
  }
}

void Work::finish_all() {
  while (!pending_.empty()) finish(pending_.rbegin()->first);
}

bool Work::ends_with(Ticket ticket) const {
  Work rehearsal = *this;
  for (auto& [name, node] : rehearsal.pending_) node.task = nullptr;
  rehearsal.finish(ticket);
  return rehearsal.pending_.empty();
}

}  // namespace cuda_host
