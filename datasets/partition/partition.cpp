#include "datasets/partition/partition.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "datasets/partition/groups.hpp"

namespace fedbench {
namespace {

/// The clients' groups, with the clients ranked by their number of samples.
class ClientShares {
 public:
  explicit ClientShares(int clients) : groups_(clients), sizes_(clients) {
    for (int client = 0; client < clients; ++client) by_size_.emplace(0, client);
  }

  void give(int client, SampleIndices group) {
    grow(client, std::ssize(group));
    groups_[client].push_back(std::move(group));
  }

  [[nodiscard]] int smallest() const { return by_size_.begin()->second; }
  [[nodiscard]] std::int64_t smallest_size() const { return by_size_.begin()->first; }

  /// Moves random groups from the largest clients that can spare them to those below `minimum`.
  void top_up(int minimum, RandomKey key) {
    for (SampleGroups& groups : groups_) {
      std::ranges::sort(groups, {},
                        [&](const SampleIndices& group) { return key.with(group.front()).value; });
    }
    while (smallest_size() < minimum) {
      const auto donor = std::find_if(by_size_.rbegin(), by_size_.rend(), [&](const auto& entry) {
        const auto [size, client] = entry;
        return size > minimum && size - std::ssize(groups_[client].back()) >= minimum;
      });
      if (donor == by_size_.rend()) return;
      const int client = donor->second;
      SampleIndices group = std::move(groups_[client].back());
      groups_[client].pop_back();
      grow(client, -std::ssize(group));
      give(smallest(), std::move(group));
    }
  }

  [[nodiscard]] std::vector<SampleIndices> samples() const {
    std::vector<SampleIndices> clients(groups_.size());
    std::ranges::transform(groups_, clients.begin(), samples_of);
    return clients;
  }

 private:
  void grow(int client, std::int64_t change) {
    by_size_.erase({sizes_[client], client});
    sizes_[client] += change;
    by_size_.emplace(sizes_[client], client);
  }

  std::vector<SampleGroups> groups_;
  std::vector<std::int64_t> sizes_;
  std::set<std::pair<std::int64_t, int>> by_size_;
};

/// The log of a Gamma(shape, 1) draw, which itself underflows for a small shape. It is U^(1/shape)
/// times Gamma(shape + 1): Marsaglia and Tsang, "A simple method for generating gamma variables".
double log_gamma_draw(double shape, RandomKey key) {
  const double d = shape + 2.0 / 3;
  for (std::uint64_t attempt = 1;; attempt += 2) {
    const double x = key.normal(attempt);
    const double v = std::pow(1 + x / std::sqrt(9 * d), 3);
    if (v > 0 && std::log(key.open_uniform(attempt + 1)) < x * x / 2 + d * (1 - v + std::log(v))) {
      return std::log(d * v) + std::log(key.open_uniform(0)) / shape;
    }
  }
}

/// The running totals of one Dirichlet draw, ending at 1.
std::vector<double> dirichlet_bounds(int clients, double alpha, RandomKey key) {
  std::vector<double> bounds(clients);
  for (int client = 0; client < clients; ++client) {
    bounds[client] = log_gamma_draw(alpha, key.with(client));
  }
  const double highest = std::ranges::max(bounds);
  double total = 0;
  for (double& bound : bounds) bound = total += std::exp(bound - highest);
  for (double& bound : bounds) bound /= total;
  return bounds;
}

/// Lays a class's groups end to end on [0, 1], and gives client i those centred in its interval.
void cut_at_bounds(SampleGroups groups, const std::vector<double>& bounds, ClientShares& shares) {
  const auto total = static_cast<double>(samples_of(groups).size());
  double passed = 0;
  for (SampleIndices& group : groups) {
    const auto size = static_cast<double>(group.size());
    const auto bound = std::ranges::lower_bound(bounds, (passed + size / 2) / total);
    shares.give(static_cast<int>(bound - bounds.begin()), std::move(group));
    passed += size;
  }
}

/// Client i has the i-th source in alphabetical order.
std::vector<SampleIndices> partition_by_source(const DatasetIndex& dataset,
                                               std::span<const std::int32_t> indices,
                                               const PartitionOptions& options) {
  const std::vector<std::string> sources = dataset.sources();
  if (sources.empty() || sources.front().empty()) {
    throw InputError(
        "the by_source partition needs every image's source, from a manifest's column (data.site) "
        "or from a level of folders (data.levels)");
  }
  if (std::ssize(sources) != options.clients) {
    throw InputError(
        "the by_source partition needs one client for each of the {} sources ({}), not {}",
        sources.size(), fmt::join(sources, ", "), options.clients);
  }
  std::vector<SampleIndices> clients(sources.size());
  for (const std::int32_t index : indices) {
    const std::string& source = dataset.samples.at(index).source;
    const auto own = std::ranges::lower_bound(sources, source);
    if (own == sources.end() || *own != source) {
      throw InputError("the source \"{}\" has only test images, so it cannot be a client", source);
    }
    clients[own - sources.begin()].push_back(index);
  }
  for (std::size_t client = 0; client < clients.size(); ++client) {
    std::ranges::sort(clients[client]);
    if (std::ssize(clients[client]) >= options.min_samples) continue;
    throw InputError("the source \"{}\" has {} of a split's {} images, and needs {}",
                     sources[client], clients[client].size(), indices.size(), options.min_samples);
  }
  return clients;
}

void check_options(const PartitionOptions& options) {
  constexpr int max_clients = 1'000'000;
  if (options.clients < 1 || options.clients > max_clients) {
    throw InputError("a partition needs from 1 to {} clients, not {}", max_clients,
                     options.clients);
  }
  if (options.kind == PartitionKind::dirichlet &&
      !(options.alpha >= 1e-6 && options.alpha <= 1e6)) {
    throw InputError("Dirichlet's alpha must be from 1e-6 to 1e6, not {}", options.alpha);
  }
}

}  // namespace

PartitionKind parse_partition_kind(std::string_view name) {
  if (name == "iid") return PartitionKind::iid;
  if (name == "dirichlet") return PartitionKind::dirichlet;
  if (name == "by_source") return PartitionKind::by_source;
  throw InputError("the partition is \"{}\", not iid, dirichlet or by_source", name);
}

std::vector<SampleIndices> partition(const DatasetIndex& dataset,
                                     std::span<const std::int32_t> indices,
                                     const PartitionOptions& options, RandomKey key) {
  check_options(options);
  if (options.kind == PartitionKind::by_source) {
    return partition_by_source(dataset, indices, options);
  }
  ClientShares shares(options.clients);
  std::int64_t label = 0;
  for (SampleGroups& groups : groups_by_class(dataset, indices, key.with("order"))) {
    if (options.kind == PartitionKind::iid) {
      for (SampleIndices& group : groups) shares.give(shares.smallest(), std::move(group));
    } else {
      const RandomKey skew = key.with("skew").with(label++);
      cut_at_bounds(std::move(groups), dirichlet_bounds(options.clients, options.alpha, skew),
                    shares);
    }
  }
  const int half_share = static_cast<int>(indices.size() / options.clients / 2);
  const int wanted =
      options.kind == PartitionKind::dirichlet ? std::min(options.wanted_samples, half_share) : 0;
  if (wanted > options.min_samples) shares.top_up(wanted, key.with("least size"));
  shares.top_up(options.min_samples, key.with("top up"));
  if (shares.smallest_size() < options.min_samples) {
    throw InputError(
        "{} images are too few to give {} clients {} each, with a patient's images and "
        "copies kept together",
        indices.size(), options.clients, options.min_samples);
  }
  return shares.samples();
}

}  // namespace fedbench
