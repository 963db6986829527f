// The pairwise test: which ranks exchange when, and which of their links are slow.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fedbench::score {

struct Link {
  int first = 0;  ///< The lower rank.
  int second = 0;
  bool between_hosts = false;
  double rate = 0;  ///< Bytes a second in each direction, in its fastest pass.
};

/// Rounds of links that are timed at once, from each rank's host. No rank is twice in a round, and
/// no host in a round between hosts, since its ranks may share one network card. No link repeats.
/// The number of rounds depends on the ranks of one host, and stops growing with the hosts.
std::vector<std::vector<Link>> link_rounds(std::span<const std::string> hosts);

struct LinkRates {
  std::size_t count;
  double usual;  ///< The upper quartile, so that it holds even if most links are slow.
  double least, most;
};
/// Of the links between hosts, or of those within one. Empty if there is none.
std::optional<LinkRates> rates_of(std::span<const Link> links, bool between_hosts);

struct SlowLink {
  Link link;
  double factor;  ///< The usual rate of its kind / its rate.
};
/// The links with less than half the usual rate of their kind, slowest first.
std::vector<SlowLink> slow_links(std::span<const Link> links);

/// The hosts that were tested with two others or more, and whose links to them are all slow.
std::vector<std::string> slow_hosts(std::span<const Link> links,
                                    std::span<const std::string> hosts);

}  // namespace fedbench::score
