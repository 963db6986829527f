#include "federation/ensemble/member_directory.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace fedbench {
namespace {

/// What is in flight is outside the store's budget, and on the GPU under NCCL.
constexpr int kMovesOfARankAtOnce = 4;

}  // namespace

void MemberDirectory::add(const MemberId& id, std::size_t count, int rank) {
  entries_[id].count = count;
  entries_[id].holders.insert(rank);
}

std::vector<MemberId> MemberDirectory::members() const {
  std::vector<MemberId> ids;
  ids.reserve(entries_.size());
  for (const auto& [id, entry] : entries_) ids.push_back(id);
  return ids;
}

std::size_t MemberDirectory::deliver(const MemberNeeds& needs) {
  std::size_t received = 0;
  std::vector<Move> moves;
  std::vector<std::size_t> sent(collectives_.ranks());
  for (const auto& [id, ranks] : needs) {
    Entry& entry = entries_.at(id);
    std::vector<int> lacking;
    std::ranges::set_difference(ranks, entry.holders, std::back_inserter(lacking));
    if (lacking.size() > 1 && std::ssize(lacking) == collectives_.ranks() - 1) {
      received += broadcast(id);
    } else {
      for (const int to : lacking) {
        const int from = std::ranges::min(entry.holders, {}, [&](int rank) { return sent[rank]; });
        sent[from] += entry.count;
        moves.push_back({id, from, to});
      }
    }
    entry.holders.insert(lacking.begin(), lacking.end());
  }
  return received + move_in_stages(moves);
}

std::size_t MemberDirectory::broadcast(const MemberId& id) {
  const Entry& entry = entries_.at(id);
  const int root = *entry.holders.begin();
  const bool sending = root == collectives_.rank();
  std::vector<float> weights = sending ? *store_.get(id) : std::vector<float>(entry.count);
  collectives_.broadcast(std::as_writable_bytes(std::span(weights)), root);
  if (sending) return 0;
  store_.put(id, std::move(weights));
  return entry.count * sizeof(float);
}

std::size_t MemberDirectory::move_in_stages(const std::vector<Move>& moves) {
  // A rank's turns are numbered; a move takes the first turn that comes after those of both ends.
  std::vector<int> next_turn(collectives_.ranks());
  std::map<int, std::vector<Move>> stages;
  for (const Move& move : moves) {
    const int turn = std::max(next_turn[move.from], next_turn[move.to]);
    next_turn[move.from] = next_turn[move.to] = turn + 1;
    stages[turn / kMovesOfARankAtOnce].push_back(move);
  }
  std::size_t received = 0;
  for (const auto& [number, stage] : stages) received += move_at_once(stage);
  return received;
}

std::size_t MemberDirectory::move_at_once(const std::vector<Move>& moves) {
  std::vector<MemberStore::Weights> outgoing;
  std::map<MemberId, std::vector<float>> incoming;
  std::vector<Send> sends;
  std::vector<Receive> receives;
  std::size_t received = 0;
  for (const Move& move : moves) {
    if (move.from == collectives_.rank()) {
      outgoing.push_back(store_.get(move.id));
      sends.push_back({move.to, std::as_bytes(std::span(*outgoing.back()))});
    } else if (move.to == collectives_.rank()) {
      std::vector<float>& weights = incoming[move.id];
      weights.resize(entries_.at(move.id).count);
      receives.push_back({move.from, std::as_writable_bytes(std::span(weights))});
      received += receives.back().bytes.size();
    }
  }
  collectives_.exchange(sends, receives);
  for (auto& [id, weights] : incoming) store_.put(id, std::move(weights));
  return received;
}

void MemberDirectory::keep_only(const std::set<MemberId>& wanted) {
  std::erase_if(entries_, [&](const auto& item) { return !wanted.contains(item.first); });
  store_.keep_only(wanted);
}

}  // namespace fedbench
