// Times the links of link_rounds, over the transport that carries the collectives.
#pragma once

#include <vector>

#include "mpi/collectives.hpp"
#include "suites/score/links.hpp"

namespace fedbench::score {

/// Every rank makes the same calls. The arguments must outlive it.
class LinkTimer {
 public:
  LinkTimer(const World& world, Collectives& collectives, Stream& stream, std::size_t bytes);

  /// Times each link once more.
  void pass();
  [[nodiscard]] std::vector<Link> links() const;

 private:
  void exchange(int peer, std::size_t bytes);

  const World& world_;
  Collectives& collectives_;
  std::vector<std::vector<Link>> rounds_;
  Buffer sent_;
  Buffer received_;
  std::vector<double> least_seconds_;  ///< This rank's, in each round.
};

}  // namespace fedbench::score
