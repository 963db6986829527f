#include "federation/trainers/streaming_roster.hpp"

#include <algorithm>
#include <utility>

namespace fedbench {

void Roster::clear() {
  runs_.clear();
  tickets_.clear();
}

void Roster::add(int model, ClientTicket ticket) {
  if (runs_.empty() || runs_.back().model != model) runs_.push_back({model, tickets_.size()});
  tickets_.push_back(ticket);
  runs_.back().end = tickets_.size();
}

TicketList Roster::tickets_of(const Run& run) const {
  return {std::span(tickets_).subspan(run.first, run.end - run.first),
          device_tickets_.as<ClientTicket>() + run.first};
}

/// The old memory goes first, so that the two are never held together.
void Roster::reserve(Buffer& buffer, std::size_t bytes) {
  if (buffer.bytes() >= bytes) return;
  buffer = {};
  buffer = stream_.device().allocate(bytes);
}

void Roster::count() {
  if (tickets_.empty()) return;
  refill(device_tickets_, tickets_, stream_);
  uploaded_ = tickets_.size();
  counts_.resize(tickets_.size());
  reserve(device_counts_, std::span(counts_).size_bytes());
  for (const Run& run : runs_) {
    makers_[run.model]->count(tickets_of(run), device_counts_.as<std::int32_t>() + run.first,
                              stream_);
  }
  stream_.download(counts_.data(), device_counts_.as(), std::span(counts_).size_bytes());

  std::size_t kept = 0;
  for (Run& run : runs_) {
    for (std::size_t index = std::exchange(run.first, kept); index < run.end; ++index) {
      if (counts_[index] == 0) continue;
      run.longest = std::max(run.longest, counts_[index]);
      tickets_[kept] = tickets_[index];
      counts_[kept++] = counts_[index];
    }
    run.end = kept;
  }
  tickets_.resize(kept);
  std::erase_if(runs_, [](const Run& run) { return run.first == run.end; });
}

void Roster::make(const Batch& batch) {
  if (uploaded_ != tickets_.size()) refill(device_tickets_, tickets_, stream_);
  std::size_t examples = 0;
  for (const Run& run : runs_) examples += (run.end - run.first) * run.longest;
  reserve(examples_, examples * sizeof(std::int32_t));
  reserve(clients_, uploaded_ * sizeof(MlpClient));
  std::int64_t first = 0;
  for (const Run& run : runs_) {
    const TicketList tickets = tickets_of(run);
    const ExampleSlots slots{.start = run.model,
                             .size = run.longest,
                             .first = first,
                             .order_key = batch.federations[run.model].order_key.with(batch.round),
                             .clients = clients_.as<MlpClient>() + run.first,
                             .examples = examples_.as<std::int32_t>()};
    makers_[run.model]->make(tickets, slots, stream_);
    first = slots.first_of(std::ssize(tickets.host));
  }
}

}  // namespace fedbench
