#include "federation/client_dealer.hpp"

#include <algorithm>

#include "kernels/tensor.hpp"

namespace fedbench {

OwnClients deal(std::int64_t before, std::int64_t clients, int rank, int ranks) {
  const std::int64_t first = (rank + ranks - before % ranks) % ranks;
  return {first, divide_up<std::int64_t>(clients - first, ranks)};
}

ClientDealer::ClientDealer(std::span<const std::int64_t> clients, std::span<const int> order,
                           const World& world)
    : world_(world), ranks_(world.size()), federations_(clients.size()) {
  std::vector<OwnClients> own;
  std::int64_t dealt = 0;
  for (const std::int64_t count : clients) {
    own.push_back(deal(dealt, count, world.rank(), world.size()));
    dealt += count;
  }
  for (const int federation : order) {
    const auto [first, count] = own[federation];
    hands_.push_back({total_, count, {federation, first}});
    total_ += count;
  }
}

std::optional<ClientDealer::Card> ClientDealer::next() {
  const std::int64_t place = cursor_.fetch_add(1, std::memory_order_relaxed);
  if (place >= total_) return std::nullopt;
  const Hand& hand = *std::prev(std::ranges::upper_bound(hands_, place, {}, &Hand::begin));
  return Card{hand.first.federation, hand.first.client + (place - hand.begin) * ranks_};
}

DealtClients ClientDealer::dealt() const {
  DealtClients dealt{ranks_, std::vector<std::int64_t>(federations_ * ranks_)};
  for (const auto& [begin, count, first] : hands_) {
    const auto taken = std::clamp<std::int64_t>(cursor_ - begin, 0, count);
    dealt.bounds[first.federation * ranks_ + first.client] = first.client + taken * ranks_;
  }
  world_.sum(dealt.bounds);
  return dealt;
}

}  // namespace fedbench
