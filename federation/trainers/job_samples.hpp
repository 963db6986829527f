// The images or table rows that one job reads. Images that the cache lacks pass through a window of
// device memory, and the next are decoded while the network works. Either way the bits are the
// same.
#pragma once

#include <functional>
#include <future>
#include <optional>

#include "datasets/images/images.hpp"
#include "federation/trainers/image_cache.hpp"

namespace fedbench {

/// An `order` lists places among the job's samples, from 0. The calls are Network's.
class JobSamples {
 public:
  /// Samples of the cache's dataset index. The cache and the stream must outlive it.
  JobSamples(const ImageCache& cache, int size, SampleIndices samples, Stream& stream);
  /// A table's scaled rows [labels.size(), features].
  JobSamples(std::span<const float> rows, std::vector<std::int32_t> labels, Stream& stream);

  [[nodiscard]] std::int64_t size() const { return std::ssize(labels_); }
  /// Every place, in turn.
  [[nodiscard]] std::vector<std::int32_t> places() const;
  [[nodiscard]] const std::vector<std::int32_t>& labels() const { return labels_; }
  /// Changes them for this job alone.
  void set_labels(std::vector<std::int32_t> labels);

  std::optional<double> train(Network& network, std::span<const std::int32_t> order, RandomKey key,
                              EpochPlace& place, const Pause& pause);
  void precise_bn(Network& network, std::span<const std::int32_t> order);
  bool predict(Network& network, std::vector<float>& probabilities, const Pause& pause);

 private:
  /// A window's images, in a part for each decoding thread.
  using Decoding = std::vector<std::future<Images>>;

  /// Calls `work(rows)` until it returns false, for each window of `order` from `done` on. `rows`
  /// stands for `order` up to the window's end, and is valid from the window's start.
  bool in_windows(std::span<const std::int32_t> order, std::size_t done, int batch,
                  const std::function<bool(std::span<const std::int32_t> rows)>& work);
  [[nodiscard]] Decoding decode(std::span<const std::int32_t> places) const;
  void upload(Decoding decoding, std::span<const std::int32_t> places);

  Stream& stream_;
  const ImageCache* cache_ = nullptr;
  SampleIndices samples_;
  std::vector<std::int32_t> labels_;
  DeviceImages images_;
  /// Where each sample lies in `images_`, unless that is a window.
  std::optional<std::vector<std::int32_t>> rows_;
};

}  // namespace fedbench
