#include "suites/score/links.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

namespace fedbench::score {
namespace {

/// Healthy links differ by less, as do those within and across a host's sockets.
constexpr double kSlowLinkFactor = 2;
/// All pairs of up to 16 ranks on a host.
constexpr int kMaxRoundsWithin = 15;
/// Shared among a host's ranks, each of which still meets kMinPeers other hosts.
constexpr int kRoundsBetween = 32;
constexpr int kMinPeers = 3;

using HostRanks = std::vector<std::vector<int>>;
using LinkRounds = std::vector<std::vector<Link>>;

/// The rounds in which each of `players` meets every other once.
int tournament_rounds(int players) { return players < 2 ? 0 : players - 1 + players % 2; }

/// The circle method: i meets j where i + j = round, modulo the odd number of rounds. The player
/// who would meet itself meets the last of an even number, and otherwise rests.
std::vector<std::pair<int, int>> tournament_pairs(int players, int round) {
  const int circle = tournament_rounds(players);
  std::vector<std::pair<int, int>> pairs;
  for (int player = 0; player < circle; ++player) {
    int other = (round + circle - player) % circle;
    if (other == player) other = circle;
    if (player < other && other < players) pairs.emplace_back(player, other);
  }
  return pairs;
}

Link link_of(int one, int other, bool between_hosts) {
  return {std::min(one, other), std::max(one, other), between_hosts};
}

void add_rounds_within(const HostRanks& hosts, LinkRounds& rounds) {
  for (int round = 0; round < kMaxRoundsWithin; ++round) {
    std::vector<Link>& links = rounds.emplace_back();
    for (const std::vector<int>& ranks : hosts) {
      const auto count = static_cast<int>(ranks.size());
      if (round >= tournament_rounds(count)) continue;
      for (const auto& [one, other] : tournament_pairs(count, round))
        links.push_back(link_of(ranks[one], ranks[other], false));
    }
  }
}

/// The hosts' first ranks meet, then their second ones, and so on, since each may have a network
/// card of its own. The tournament goes on from one to the next, to reach more pairs of hosts.
void add_rounds_between(const HostRanks& hosts, LinkRounds& rounds) {
  const auto count = static_cast<int>(hosts.size());
  int widest = 1;
  for (const std::vector<int>& ranks : hosts)
    widest = std::max(widest, static_cast<int>(ranks.size()));
  const int peers =
      std::min(tournament_rounds(count), std::max(kMinPeers, kRoundsBetween / widest));
  for (int round = 0; round < widest * peers; ++round) {
    const std::size_t local = round / peers;
    std::vector<Link>& links = rounds.emplace_back();
    for (const auto& [one, other] : tournament_pairs(count, round % tournament_rounds(count))) {
      const std::vector<int>& ours = hosts[one];
      const std::vector<int>& theirs = hosts[other];
      if (local >= std::max(ours.size(), theirs.size())) continue;
      links.push_back(link_of(ours[local % ours.size()], theirs[local % theirs.size()], true));
    }
  }
}

}  // namespace

std::vector<std::vector<Link>> link_rounds(std::span<const std::string> hosts) {
  std::map<std::string_view, std::size_t> index_of;
  HostRanks ranks;
  for (int rank = 0; rank < std::ssize(hosts); ++rank) {
    const auto [host, is_new] = index_of.try_emplace(hosts[rank], ranks.size());
    if (is_new) ranks.emplace_back();
    ranks[host->second].push_back(rank);
  }
  LinkRounds rounds;
  add_rounds_within(ranks, rounds);
  add_rounds_between(ranks, rounds);
  std::erase_if(rounds, [](const std::vector<Link>& links) { return links.empty(); });
  return rounds;
}

std::optional<LinkRates> rates_of(std::span<const Link> links, bool between_hosts) {
  std::vector<double> rates;
  for (const Link& link : links) {
    if (link.between_hosts == between_hosts) rates.push_back(link.rate);
  }
  if (rates.empty()) return {};
  std::ranges::sort(rates, std::greater());
  return LinkRates{rates.size(), rates[(rates.size() - 1) / 4], rates.back(), rates.front()};
}

std::vector<SlowLink> slow_links(std::span<const Link> links) {
  std::vector<SlowLink> slow;
  for (const bool between_hosts : {false, true}) {
    const std::optional<LinkRates> rates = rates_of(links, between_hosts);
    if (!rates) continue;
    for (const Link& link : links) {
      const double factor = rates->usual / link.rate;
      if (link.between_hosts == between_hosts && factor > kSlowLinkFactor)
        slow.push_back({link, factor});
    }
  }
  std::ranges::stable_sort(slow, std::greater(), &SlowLink::factor);
  return slow;
}

std::vector<std::string> slow_hosts(std::span<const Link> links,
                                    std::span<const std::string> hosts) {
  const std::optional<LinkRates> rates = rates_of(links, true);
  if (!rates) return {};
  std::map<std::string, std::set<std::string_view>> peers;
  std::set<std::string> healthy;
  for (const Link& link : links) {
    if (!link.between_hosts) continue;
    peers[hosts[link.first]].insert(hosts[link.second]);
    peers[hosts[link.second]].insert(hosts[link.first]);
    if (rates->usual / link.rate <= kSlowLinkFactor)
      healthy.insert({hosts[link.first], hosts[link.second]});
  }
  std::vector<std::string> slow;
  for (const auto& [host, others] : peers) {
    if (others.size() >= 2 && !healthy.contains(host)) slow.push_back(host);
  }
  return slow;
}

}  // namespace fedbench::score
