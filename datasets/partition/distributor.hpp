// The data distributor of "Federated Learning for Computer-Aided Diagnosis of Glaucoma Using
// Retinal Fundus Images": clients of a chosen size, label share and quality mix.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "datasets/dataset_index.hpp"
#include "datasets/images/quality.hpp"
#include "kernels/random.hpp"

namespace fedbench {

struct ClientTarget {
  std::vector<std::string> base;  ///< The sources whose images it takes first.
  int size = 0;
  /// The fraction of images that are not of class 0. The other classes divide it evenly.
  double positive = 0.5;
  QualityMix mix;  ///< The quality mix within each class.
};

struct DistributorOptions {
  std::vector<ClientTarget> clients;
  /// A source normally belongs to one client. If one is in several bases, or every source is in a
  /// base, each base is instead a random draw of at most base_cap * ClientTarget::size images.
  double base_cap = 0.5;
};

struct Distribution {
  std::vector<SampleIndices> clients;
  SampleIndices pool;  ///< The unused pool: only groups of which no client has an image.
};

/// A base for each client: the sources in alphabetical order, round-robin. With more sources than
/// clients, the largest is left out for the pool; with fewer, they repeat.
std::vector<std::vector<std::string>> default_bases(const DatasetIndex& dataset, int clients);

/// Meets every target exactly from `indices`, or throws an InputError that says how many of what
/// are missing. `qualities` has an entry for each sample of the dataset index. No two clients share
/// a Sample::group. A client's images do not depend on later clients' label shares or quality
/// mixes.
Distribution distribute(const DatasetIndex& dataset, std::span<const std::int32_t> indices,
                        std::span<const ImageQuality> qualities, const DistributorOptions& options,
                        RandomKey key);

/// Draws as many samples of each class as the rarest has, and at most `limit` in all unless that is
/// 0. The result is empty if a class is absent.
SampleIndices balanced_draw(const DatasetIndex& dataset, std::span<const std::int32_t> indices,
                            int limit, RandomKey key);

}  // namespace fedbench
