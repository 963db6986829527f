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
  /// The share that is not of class 0. Those classes divide it evenly.
  double positive = 0.5;
  QualityMix mix;  ///< Within each class.
};

struct DistributorOptions {
  std::vector<ClientTarget> clients;
  /// A source is normally one client's alone. Where one is in several bases, or all are in some
  /// base, each base is instead a random draw of at most this share of its client's size.
  double base_cap = 0.5;
};

struct Distribution {
  std::vector<SampleIndices> clients;
  SampleIndices pool;  ///< What is left of it: only groups of which no client has an image.
};

/// A base for each client. With more sources than clients, the largest is kept for the pool and the
/// others are dealt out in alphabetical order. Otherwise the clients take the sources in turn.
std::vector<std::vector<std::string>> default_bases(const DatasetIndex& dataset, int clients);

/// Meets every target exactly from `indices`, or throws an InputError that says how many of what
/// are missing. `qualities` has an entry for each sample of the dataset index. No two clients share
/// a Sample::group. A client's images do not depend on later clients' label shares or quality
/// mixes.
Distribution distribute(const DatasetIndex& dataset, std::span<const std::int32_t> indices,
                        std::span<const ImageQuality> qualities, const DistributorOptions& options,
                        RandomKey key);

/// As many of each class as the rarest has, and at most `limit` in all unless that is 0. It is
/// empty if a class is absent.
SampleIndices balanced_draw(const DatasetIndex& dataset, std::span<const std::int32_t> indices,
                            int limit, RandomKey key);

}  // namespace fedbench
