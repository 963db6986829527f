// Which ranks hold which member. Every rank keeps the same directory, so all plan the same moves.
#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <vector>

#include "federation/ensemble/member_store.hpp"
#include "mpi/collectives.hpp"

namespace fedbench {

/// The ranks that need each member.
using MemberNeeds = std::map<MemberId, std::set<int>>;

class MemberDirectory {
 public:
  MemberDirectory(Collectives& collectives, MemberStore& store)
      : collectives_(collectives), store_(store) {}

  /// Notes that `rank` has put a member of `count` values in its store.
  void add(const MemberId& id, std::size_t count, int rank);
  [[nodiscard]] const std::set<int>& holders(const MemberId& id) const {
    return entries_.at(id).holders;
  }
  [[nodiscard]] std::size_t count(const MemberId& id) const { return entries_.at(id).count; }
  [[nodiscard]] std::vector<MemberId> members() const;
  /// Moves members to the ranks that need and lack them. Returns the bytes that this rank received.
  std::size_t deliver(const MemberNeeds& needs);
  /// Drops every other member, from the store too.
  void keep_only(const std::set<MemberId>& wanted);

 private:
  struct Entry {
    std::size_t count = 0;
    std::set<int> holders;
  };
  struct Move {
    MemberId id;
    int from;
    int to;
  };

  std::size_t broadcast(const MemberId& id);
  std::size_t move_in_stages(const std::vector<Move>& moves);
  std::size_t move_at_once(const std::vector<Move>& moves);

  Collectives& collectives_;
  MemberStore& store_;
  std::map<MemberId, Entry> entries_;
};

}  // namespace fedbench
