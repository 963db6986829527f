#include "datasets/partition/distributor.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "datasets/partition/groups.hpp"

namespace fedbench {
namespace {

/// Rounds total * shares[i] to whole numbers that add up to `total` exactly.
std::vector<int> apportion(int total, const std::vector<double>& shares) {
  std::vector<int> counts;
  double passed = 0;
  int given = 0;
  for (const double share : shares) {
    passed += share;
    counts.push_back(std::clamp(static_cast<int>(std::lround(passed * total)), given, total) -
                     given);
    given += counts.back();
  }
  counts.back() += total - given;
  return counts;
}

/// One client's images so far, and how many more it wants of each class at each quality.
class Intake {
 public:
  Intake(const DatasetIndex& dataset, std::span<const ImageQuality> qualities,
         const ClientTarget& target)
      : dataset_(dataset), qualities_(qualities), size_(target.size) {
    const std::size_t classes = dataset.classes.size();
    std::vector<double> shares(classes, target.positive / static_cast<double>(classes - 1));
    shares[0] = 1 - target.positive;
    const auto [good, reject] = target.mix;
    for (const int of_class : apportion(target.size, shares)) {
      for (const int count : apportion(of_class, {good, 1 - good - reject, reject})) {
        wanted_.push_back(count);
      }
    }
  }

  /// Takes the images that the client wants, and removes each group that it takes from. Whole
  /// groups go first, since the rest of a partly taken group can go to no other client.
  void take_from(SampleGroups& groups) {
    for (const bool whole : {true, false}) {
      // The order is random, so the back is as good as the front, and is cheaper to remove.
      auto group = groups.end();
      while (group != groups.begin() && !full()) {
        --group;
        if (take(*group, whole)) group->clear();
      }
      groups.erase(std::remove(group, groups.end(), SampleIndices{}), groups.end());
    }
  }

  [[nodiscard]] bool full() const { return std::ssize(taken_) == size_; }
  [[nodiscard]] SampleIndices samples() const { return samples_of({taken_}); }

  /// Describes the images still wanted, such as `3 Good "normal", 1 Reject "glaucoma"`.
  [[nodiscard]] std::string missing() const {
    std::vector<std::string> parts;
    for (std::size_t kind = 0; kind < wanted_.size(); ++kind) {
      if (wanted_[kind] == 0) continue;
      parts.push_back(fmt::format("{} {} \"{}\"", wanted_[kind],
                                  name_of(kQualities[kind % kQualities.size()]),
                                  dataset_.classes[kind / kQualities.size()]));
    }
    return fmt::format("{} of its {} images: {}", size_ - std::ssize(taken_), size_,
                       fmt::join(parts, ", "));
  }

 private:
  int& wanted_like(std::int32_t index) {
    return wanted_[dataset_.samples[index].label * kQualities.size() +
                   static_cast<std::size_t>(qualities_[index].grade)];
  }

  bool take(const SampleIndices& group, bool whole) {
    const std::size_t before = taken_.size();
    for (const std::int32_t index : group) {
      if (wanted_like(index) == 0) continue;
      --wanted_like(index);
      taken_.push_back(index);
    }
    if (whole && taken_.size() < before + group.size()) {
      for (; taken_.size() > before; taken_.pop_back()) ++wanted_like(taken_.back());
    }
    return taken_.size() > before;
  }

  const DatasetIndex& dataset_;
  std::span<const ImageQuality> qualities_;
  int size_;
  std::vector<int> wanted_;  ///< [classes, qualities]
  SampleIndices taken_;
};

/// The groups that are set aside for each client, and the rest.
struct Reserves {
  std::vector<SampleGroups> bases;
  SampleGroups pool;
  bool capped = false;
};

/// For each source of the dataset index, the clients that have it in their base.
std::map<std::string, std::vector<int>> claims_on_sources(const DatasetIndex& dataset,
                                                          const DistributorOptions& options) {
  const std::vector<std::string> sources = dataset.sources();
  std::map<std::string, std::vector<int>> claims;
  for (const std::string& source : sources) claims[source];
  for (int client = 0; client < std::ssize(options.clients); ++client) {
    const std::vector<std::string>& base = options.clients[client].base;
    for (const std::string& source : std::set(base.begin(), base.end())) {
      if (!claims.contains(source)) {
        throw InputError(
            "client {}'s base is the source \"{}\", but those with training images are \"{}\"",
            client, source, fmt::join(sources, "\", \""));
      }
      claims[source].push_back(client);
    }
  }
  return claims;
}

/// Sets groups aside for the clients' bases. It ignores label shares and quality mixes, so that
/// distributions which differ only in those start from the same reserves.
Reserves reserve_bases(const DatasetIndex& dataset, SampleGroups groups,
                       const DistributorOptions& options) {
  auto claims = claims_on_sources(dataset, options);
  const auto claimants = [](const auto& claim) { return claim.second.size(); };
  const auto [fewest, most] = std::ranges::minmax_element(claims, {}, claimants);
  Reserves reserves{.bases = std::vector<SampleGroups>(options.clients.size()),
                    .capped = claimants(*fewest) > 0 || claimants(*most) > 1};
  std::vector<double> room;
  room.reserve(options.clients.size());
  for (const ClientTarget& target : options.clients) {
    room.push_back(reserves.capped ? options.base_cap * target.size : HUGE_VAL);
  }
  for (SampleIndices& group : groups) {
    std::vector<int>& clients = claims[dataset.samples[group.front()].source];
    while (!clients.empty() && room[clients.back()] < 1) clients.pop_back();
    const auto size = static_cast<double>(group.size());
    const auto client =
        std::find_if(clients.rbegin(), clients.rend(), [&](int one) { return room[one] >= size; });
    if (client != clients.rend()) room[*client] -= size;
    (client == clients.rend() ? reserves.pool : reserves.bases[*client])
        .push_back(std::move(group));
  }
  return reserves;
}

[[noreturn]] void refuse_targets(std::span<const std::string> shortfalls) {
  constexpr std::size_t most_listed = 10;
  const std::size_t listed = std::min(shortfalls.size(), most_listed);
  throw InputError(
      "the data cannot meet the distributor's targets:\n  {}{}",
      fmt::join(shortfalls.first(listed), "\n  "),
      listed < shortfalls.size() ? fmt::format("\n  and {} more", shortfalls.size() - listed) : "");
}

}  // namespace

std::vector<std::vector<std::string>> default_bases(const DatasetIndex& dataset, int clients) {
  std::vector<std::string> sources = dataset.sources();
  if (std::ssize(sources) > clients) {
    std::map<std::string, int> sizes;
    for (const Sample& sample : dataset.samples) {
      if (sample.split != Split::test) ++sizes[sample.source];
    }
    sources.erase(
        std::ranges::max_element(sources, {}, [&](const auto& source) { return sizes[source]; }));
  }
  std::vector<std::vector<std::string>> bases(clients);
  for (std::size_t turn = 0; turn < std::max(bases.size(), sources.size()); ++turn) {
    bases[turn % bases.size()].push_back(sources[turn % sources.size()]);
  }
  return bases;
}

Distribution distribute(const DatasetIndex& dataset, std::span<const std::int32_t> indices,
                        std::span<const ImageQuality> qualities, const DistributorOptions& options,
                        RandomKey key) {
  Reserves reserves = reserve_bases(dataset, shuffled_groups(dataset, indices, key), options);
  Distribution distribution;
  std::vector<std::string> shortfalls;
  SampleGroups spare;  // Left over from capped bases, and so a poorer mix than the pool.
  for (std::size_t client = 0; client < options.clients.size(); ++client) {
    Intake intake(dataset, qualities, options.clients[client]);
    intake.take_from(reserves.bases[client]);
    intake.take_from(reserves.pool);
    if (reserves.capped) {
      intake.take_from(spare);
      for (std::size_t later = client + 1; later < reserves.bases.size() && !intake.full();
           ++later) {
        intake.take_from(reserves.bases[later]);
      }
      std::ranges::move(reserves.bases[client], std::back_inserter(spare));
    }
    if (!intake.full()) {
      shortfalls.push_back(fmt::format("client {} lacks {}", client, intake.missing()));
    }
    distribution.clients.push_back(intake.samples());
  }
  if (!shortfalls.empty()) refuse_targets(shortfalls);
  std::ranges::move(spare, std::back_inserter(reserves.pool));
  distribution.pool = samples_of(reserves.pool);
  return distribution;
}

SampleIndices balanced_draw(const DatasetIndex& dataset, std::span<const std::int32_t> indices,
                            int limit, RandomKey key) {
  SampleGroups classes(dataset.classes.size());
  for (const std::int32_t index : shuffled({indices.begin(), indices.end()}, key)) {
    classes[dataset.samples[index].label].push_back(index);
  }
  std::size_t each = std::ranges::min_element(classes, {}, &SampleIndices::size)->size();
  if (limit > 0) each = std::min(each, limit / classes.size());
  for (SampleIndices& members : classes) members.resize(each);
  return samples_of(classes);
}

}  // namespace fedbench
