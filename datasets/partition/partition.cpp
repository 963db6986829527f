#include "datasets/partition/partition.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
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

  [[nodiscard]] std::int64_t size(int client) const { return sizes_[client]; }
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

/// Some clients, and their intervals on [0, 1], which are as wide as their weights.
class Intervals {
 public:
  void add(int client, double weight) {
    clients_.push_back(client);
    ends_.push_back((ends_.empty() ? 0 : ends_.back()) + weight);
  }
  [[nodiscard]] bool empty() const { return clients_.empty(); }

  /// Lays a class's groups end to end on [0, 1], and gives a client those centred in its interval.
  void deal(const SampleGroups& groups, ClientShares& shares) const {
    const auto total = static_cast<double>(samples_of(groups).size());
    const auto scaled = [this](double end) { return end / ends_.back(); };
    double passed = 0;
    for (const SampleIndices& group : groups) {
      const auto size = static_cast<double>(group.size());
      const auto end = std::ranges::lower_bound(ends_, (passed + size / 2) / total, {}, scaled);
      shares.give(clients_.at(end - ends_.begin()), group);
      passed += size;
    }
  }

 private:
  std::vector<int> clients_;
  std::vector<double> ends_;
};

/// One Dirichlet draw over the clients that have fewer than `cap` samples.
Intervals dirichlet_intervals(const PartitionOptions& options, const ClientShares& shares,
                              double cap, RandomKey key) {
  std::vector<std::pair<double, int>> draws;
  for (int client = 0; client < options.clients; ++client) {
    if (static_cast<double>(shares.size(client)) >= cap) continue;
    draws.emplace_back(log_gamma_draw(options.alpha, key.with(client)), client);
  }
  const double highest = std::ranges::max(draws).first;
  Intervals intervals;
  for (const auto& [draw, client] : draws) intervals.add(client, std::exp(draw - highest));
  return intervals;
}

/// `dirichlet` draws the shares anew for each class, and `quantity` once for all.
ClientShares share_by_dirichlet(std::span<const SampleGroups> classes, double mean_size,
                                const PartitionOptions& options, RandomKey key) {
  const bool by_class = options.kind == PartitionKind::dirichlet;
  const double cap = by_class && options.capped ? mean_size : HUGE_VAL;
  ClientShares shares(options.clients);
  for (std::int64_t label = 0; label < std::ssize(classes); ++label) {
    if (classes[label].empty()) continue;  // All clients may be at the cap by now.
    dirichlet_intervals(options, shares, cap, key.with(by_class ? label : 0))
        .deal(classes[label], shares);
  }
  return shares;
}

/// Each class's holders. Client i has label i % classes, and others at random, as in Li et al.,
/// "Federated learning on non-IID data silos". Labels that would have no holder are dealt first.
std::vector<Intervals> label_holders(int classes, const PartitionOptions& options, RandomKey key) {
  const int each = options.labels_per_client;
  if (each < 1 || each > classes) {
    throw InputError("labels_per_client must be from 1 to the data's {} classes, not {}", classes,
                     each);
  }
  if (std::int64_t{options.clients} * each < classes) {
    throw InputError(
        "{} clients with {} labels each cannot hold all {} classes: raise clients or "
        "labels_per_client",
        options.clients, each, classes);
  }
  std::vector<std::int32_t> spare(std::max(classes - options.clients, 0));
  std::iota(spare.begin(), spare.end(), options.clients);
  spare = shuffled(std::move(spare), key.with("spare"));
  std::vector<Intervals> holders(classes);
  for (int client = 0; client < options.clients; ++client) {
    std::set<std::uint64_t> own{static_cast<std::uint64_t>(client % classes)};
    for (int at = client; at < std::ssize(spare); at += options.clients) own.insert(spare[at]);
    for (std::uint64_t draw = 0; std::ssize(own) < each; ++draw) {
      own.insert(key.with(client).below(classes, draw));
    }
    for (const std::uint64_t label : own) holders[label].add(client, 1);
  }
  return holders;
}

ClientShares share_at_random(const DatasetIndex& dataset, std::span<const std::int32_t> indices,
                             const PartitionOptions& options, RandomKey key) {
  std::vector<SampleGroups> classes = groups_by_class(dataset, indices, key.with("order"));
  ClientShares shares(options.clients);
  if (options.kind == PartitionKind::iid) {
    for (SampleGroups& groups : classes) {
      for (SampleIndices& group : groups) shares.give(shares.smallest(), std::move(group));
    }
    return shares;
  }
  if (options.kind == PartitionKind::labels) {
    const auto holders =
        label_holders(static_cast<int>(classes.size()), options, key.with("labels"));
    for (std::size_t label = 0; label < classes.size(); ++label) {
      holders[label].deal(classes[label], shares);
    }
    return shares;
  }
  const double mean_size = static_cast<double>(indices.size()) / options.clients;
  const int wanted = std::min(options.wanted_samples, static_cast<int>(mean_size / 2));
  shares = share_by_dirichlet(classes, mean_size, options, key.with("skew"));
  // The capped protocol draws again until no client is too small, which might never end.
  const int redraws = options.capped && options.kind == PartitionKind::dirichlet ? 20 : 0;
  for (int draw = 0; draw < redraws && shares.smallest_size() < wanted; ++draw) {
    shares = share_by_dirichlet(classes, mean_size, options, key.with("skew again").with(draw));
  }
  if (wanted > options.min_samples) shares.top_up(wanted, key.with("least size"));
  return shares;
}

/// Sorts the samples of clients that are given, not drawn, and refuses a client with too few.
void check_given(std::vector<SampleIndices>& clients, std::span<const std::string> names,
                 std::string_view role, const std::string& whole, int least) {
  for (std::size_t client = 0; client < clients.size(); ++client) {
    std::ranges::sort(clients[client]);
    if (std::ssize(clients[client]) >= least) continue;
    throw InputError("the {} \"{}\" has {} of a split's {}, and needs {}", role, names[client],
                     clients[client].size(), whole, least);
  }
}

/// Client i has the i-th source in alphabetical order.
std::vector<SampleIndices> partition_by_source(const DatasetIndex& dataset,
                                               std::span<const std::int32_t> indices,
                                               const PartitionOptions& options) {
  const std::vector<std::string> sources = dataset.sources();
  if (sources.empty() || sources.front().empty()) {
    throw InputError(dataset.storage == SampleFormat::table
                         ? "the by_source partition needs the column of sites: name it in data.site"
                         : "the by_source partition needs every image's source, from a manifest's "
                           "column (data.site) or from a level of folders (data.levels)");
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
      throw InputError("the source \"{}\" has only test {}, so it cannot be a client", source,
                       dataset.noun());
    }
    clients[own - sources.begin()].push_back(index);
  }
  check_given(clients, sources, "source", fmt::format("{} {}", indices.size(), dataset.noun()),
              options.min_samples);
  return clients;
}

std::vector<SampleIndices> partition_as_listed(const DatasetIndex& dataset,
                                               std::span<const std::int32_t> indices,
                                               const PartitionOptions& options) {
  std::vector<SampleIndices> clients(options.client_names.size());
  for (const std::int32_t index : indices) {
    const std::int32_t client = options.client_of.at(index);
    if (client != kNoClient) clients.at(client).push_back(index);
  }
  check_given(clients, options.client_names, "client",
              fmt::format("{} {} in partition_file", indices.size(), dataset.noun()),
              options.min_samples);
  return clients;
}

void check_options(const PartitionOptions& options) {
  constexpr int max_clients = 1'000'000;
  if (options.clients < 1 || options.clients > max_clients) {
    throw InputError("a partition needs from 1 to {} clients, not {}", max_clients,
                     options.clients);
  }
  if ((options.kind == PartitionKind::dirichlet || options.kind == PartitionKind::quantity) &&
      !(options.alpha >= 1e-6 && options.alpha <= 1e6)) {
    throw InputError("Dirichlet's alpha must be from 1e-6 to 1e6, not {}", options.alpha);
  }
}

}  // namespace

PartitionKind parse_partition_kind(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"iid", "dirichlet", "by_source", "labels", "quantity", "file"});
  const auto* const found = std::ranges::find(kNames, name);
  if (found != kNames.end()) return static_cast<PartitionKind>(found - kNames.begin());
  throw InputError("the partition is \"{}\", not one of {}", name, fmt::join(kNames, ", "));
}

std::vector<SampleIndices> partition(const DatasetIndex& dataset,
                                     std::span<const std::int32_t> indices,
                                     const PartitionOptions& options, RandomKey key) {
  check_options(options);
  if (options.kind == PartitionKind::by_source) {
    return partition_by_source(dataset, indices, options);
  }
  if (options.kind == PartitionKind::file) return partition_as_listed(dataset, indices, options);
  ClientShares shares = share_at_random(dataset, indices, options, key);
  // Topping up would give a client labels that are not its own.
  const bool by_labels = options.kind == PartitionKind::labels;
  if (!by_labels) shares.top_up(options.min_samples, key.with("top up"));
  if (shares.smallest_size() < options.min_samples) {
    throw InputError(
        "{0} {1} are too few to give {2} clients {3} each{4}, with a patient's {1} and copies kept "
        "together",
        indices.size(), dataset.noun(), options.clients, options.min_samples,
        by_labels ? " of their own labels" : "");
  }
  return shares.samples();
}

std::vector<SampleIndices> divide_like(const DatasetIndex& dataset,
                                       std::span<const std::int32_t> indices,
                                       std::span<const SampleIndices> clients, RandomKey key) {
  std::vector<Intervals> by_class(dataset.classes.size());
  Intervals by_size;
  for (int client = 0; client < std::ssize(clients); ++client) {
    for (const std::int32_t index : clients[client]) {
      by_class.at(dataset.samples.at(index).label).add(client, 1);
      by_size.add(client, 1);
    }
  }
  if (by_size.empty()) throw InputError("no client has any {}", dataset.noun());
  ClientShares shares(static_cast<int>(clients.size()));
  const std::vector<SampleGroups> classes = groups_by_class(dataset, indices, key.with("order"));
  for (std::size_t label = 0; label < classes.size(); ++label) {
    (by_class[label].empty() ? by_size : by_class[label]).deal(classes[label], shares);
  }
  return shares.samples();
}

}  // namespace fedbench
