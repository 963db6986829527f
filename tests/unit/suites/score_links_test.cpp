#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <set>

#include "kernels/random.hpp"
#include "suites/score/links.hpp"

namespace fedbench::score {
namespace {

using HostNames = std::vector<std::string>;
using RankPairs = std::set<std::pair<int, int>>;

HostNames hosts_with(const std::vector<int>& ranks) {
  HostNames hosts;
  for (std::size_t host = 0; host < ranks.size(); ++host)
    hosts.insert(hosts.end(), ranks[host], "node" + std::to_string(host));
  return hosts;
}

/// Links within a host are 20 times as fast as those between hosts, and each varies by 30%.
std::vector<Link> made_up_links(const HostNames& hosts,
                                const std::function<bool(const Link&)>& is_slow) {
  std::vector<Link> links;
  for (const std::vector<Link>& round : link_rounds(hosts)) {
    for (Link link : round) {
      link.rate = (link.between_hosts ? 1e9 : 2e10) *
                  (1 - 0.3 * RandomKey{}.uniform(links.size())) / (is_slow(link) ? 5 : 1);
      links.push_back(link);
    }
  }
  return links;
}

RankPairs named_pairs(const std::vector<Link>& links) {
  RankPairs pairs;
  for (const SlowLink& slow : slow_links(links)) pairs.emplace(slow.link.first, slow.link.second);
  return pairs;
}

TEST(LinkRounds, AreFewAndDisjointAndReachEveryRank) {
  HostNames dealt;  // As --map-by node places them.
  for (int rank = 0; rank < 14; ++rank) dealt.push_back("node" + std::to_string(rank % 4));
  for (const HostNames& hosts :
       {hosts_with({2}), hosts_with({1, 1, 1}), hosts_with({5, 1, 2}), dealt,
        hosts_with(std::vector(64, 8)), hosts_with(std::vector(513, 1))}) {
    const auto rounds = link_rounds(hosts);
    EXPECT_LE(rounds.size(), 47U);
    RankPairs pairs;
    std::map<bool, std::set<int>> reached;
    for (const std::vector<Link>& round : rounds) {
      std::set<std::string> busy;
      for (const auto& [first, second, between_hosts, rate] : round) {
        EXPECT_LT(first, second);
        EXPECT_EQ(between_hosts, hosts[first] != hosts[second]);
        EXPECT_TRUE(pairs.emplace(first, second).second);
        for (const int rank : {first, second}) {
          EXPECT_TRUE(busy.insert(between_hosts ? hosts[rank] : std::to_string(rank)).second);
          reached[between_hosts].insert(rank);
        }
      }
    }
    for (int rank = 0; rank < std::ssize(hosts); ++rank) {
      const auto neighbours = std::ranges::count(hosts, hosts[rank]);
      EXPECT_EQ(reached[false].contains(rank), neighbours > 1);
      EXPECT_EQ(reached[true].contains(rank), neighbours < std::ssize(hosts));
    }
  }
}

TEST(LinkRounds, HaveEveryPairOfASmallMachine) {
  const auto none = [](const Link&) { return false; };
  EXPECT_TRUE(link_rounds(hosts_with({1})).empty());
  EXPECT_EQ(made_up_links(hosts_with({16}), none).size(), 16U * 15 / 2);
  EXPECT_EQ(made_up_links(hosts_with(std::vector(32, 1)), none).size(), 32U * 31 / 2);
}

TEST(SlowLinks, AreNotThoseThatOnlyLeaveAHost) {
  for (const HostNames& hosts : {hosts_with({8, 8}), hosts_with(std::vector(64, 8))}) {
    const auto links = made_up_links(hosts, [](const Link&) { return false; });
    EXPECT_TRUE(slow_links(links).empty());
    EXPECT_TRUE(slow_hosts(links, hosts).empty());
  }
}

TEST(SlowLinks, OneIsNamedThoughItIsFasterThanTheOtherKind) {
  const HostNames hosts = hosts_with({4, 4});
  const auto links =
      made_up_links(hosts, [](const Link& link) { return link.first == 5 && link.second == 7; });
  EXPECT_EQ(named_pairs(links), (RankPairs{{5, 7}}));
}

TEST(SlowLinks, OneBetweenTwoHostsBlamesNeither) {
  const HostNames hosts = hosts_with({1, 1, 1});
  const auto links =
      made_up_links(hosts, [](const Link& link) { return link.first == 0 && link.second == 2; });
  EXPECT_EQ(named_pairs(links), (RankPairs{{0, 2}}));
  EXPECT_TRUE(slow_hosts(links, hosts).empty());
}

TEST(SlowLinks, AHostIsNamedIfAllOfItsAreSlowEvenWhereThoseAreMost) {
  for (const HostNames& hosts :
       {hosts_with({1, 1, 1}), hosts_with({2, 2, 2}), hosts_with(std::vector(64, 8))}) {
    RankPairs throttled;
    const auto links = made_up_links(hosts, [&](const Link& link) {
      const bool slow = (hosts[link.first] == "node1") != (hosts[link.second] == "node1");
      if (slow) throttled.emplace(link.first, link.second);
      return slow;
    });
    EXPECT_EQ(named_pairs(links), throttled);
    EXPECT_EQ(slow_hosts(links, hosts), HostNames{"node1"});
  }
}

}  // namespace
}  // namespace fedbench::score
