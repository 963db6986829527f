#include "runtime/fit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/number_text.hpp"

namespace fedbench {
namespace {

void add(Claim::Amount& total, const Claim::Amount& more) {
  const double bytes = total.bytes + more.bytes;
  if (more.part_bytes > total.part_bytes) total = more;
  total.bytes = bytes;
}

}  // namespace

Claim claim_on(const Limit& limit, const Needs& needs, std::span<const Store> stores, int rank) {
  Claim claim{limit};
  for (const Need& need : needs) {
    if (std::ranges::count(stores, need.store) == 0) continue;
    add(claim.least, {need.least_on(rank), need.least_on(rank), need.what, need.remedy});
    add(claim.worst, {need.worst_on(rank), need.worst_on(rank), need.what, need.remedy});
  }
  return claim;
}

Fit judge(std::span<const Claim> claims) {
  std::map<std::string, Claim> by_pool;
  for (const Claim& claim : claims) {
    Claim& total = by_pool.try_emplace(claim.limit.pool, Claim{claim.limit}).first->second;
    add(total.least, claim.least);
    add(total.worst, claim.worst);
  }
  std::vector<Claim> totals;
  totals.reserve(by_pool.size());
  for (const auto& [pool, total] : by_pool) totals.push_back(total);
  std::ranges::sort(totals, {}, [](const Claim& total) { return total.limit.bytes; });

  Fit fit;
  std::set<std::pair<bool, std::string>> said;
  for (const auto& [limit, least, worst] : totals) {
    const bool certain = least.bytes > limit.bytes;
    const bool refused = certain && limit.enforced;
    const Claim::Amount& amount = certain ? least : worst;
    if (amount.bytes <= limit.bytes || !said.emplace(refused, amount.part).second) continue;
    (refused ? fit.refusals : fit.warnings)
        .push_back(fmt::format("the run {} {}, but {} is {}. The largest part is {}: {}",
                               certain ? "needs at least" : "may need up to",
                               format_bytes(amount.bytes), limit.name, format_bytes(limit.bytes),
                               amount.part, amount.remedy));
  }
  return fit;
}

}  // namespace fedbench
