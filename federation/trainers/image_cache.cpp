#include "federation/trainers/image_cache.hpp"

#include <algorithm>
#include <utility>

#include "datasets/images/images.hpp"

namespace fedbench {
namespace {

/// A buffer of at least `bytes` that starts with the content of `old`. It grows by half, up to
/// `most`, so that sampled clients who each bring a few images do not each copy them all.
Buffer grown(const Buffer& old, std::size_t bytes, std::size_t most, Stream& stream) {
  if (bytes <= old.bytes()) return old;
  Buffer buffer = stream.device().allocate(std::clamp(old.bytes() * 3 / 2, bytes, most));
  if (old.bytes() > 0) stream.copy(buffer.as(), old.as(), old.bytes());
  stream.synchronise();
  return buffer;
}

}  // namespace

std::vector<std::int32_t> CachedImages::rows_of(std::span<const std::int32_t> samples) const {
  std::vector<std::int32_t> rows(samples.size());
  std::ranges::transform(samples, rows.begin(),
                         [&](auto sample) { return row_of_sample_[sample]; });
  return rows;
}

std::size_t ImageCache::load(int size, std::span<const std::int32_t> samples, Stream& stream,
                             WorkerPool& workers) {
  const std::vector<std::int32_t>& rows = by_size_[size].row_of_sample_;
  const auto here = [&](std::int32_t sample) { return !rows.empty() && rows[sample] >= 0; };
  if (std::ranges::all_of(samples, here)) return 0;

  CachedImages cached = by_size_[size];  // A copy, so that an unreadable image changes nothing.
  cached.row_of_sample_.resize(dataset_.samples.size(), -1);
  DeviceImages& images = cached.images_;
  const std::size_t old_count = images.count;
  SampleIndices missing;
  for (const std::int32_t sample : samples) {
    if (cached.row_of_sample_[sample] >= 0) continue;
    cached.row_of_sample_[sample] = images.count++;
    missing.push_back(sample);
  }

  images.size = size;
  images.channels = dataset_.channels;
  images.classes = static_cast<int>(dataset_.classes.size());
  const std::size_t image_bytes = static_cast<std::size_t>(size) * size * images.channels;
  const std::size_t most = dataset_.samples.size();
  images.pixels = grown(images.pixels, images.count * image_bytes, most * image_bytes, stream);
  images.labels = grown(images.labels, images.count * sizeof(std::int32_t),
                        most * sizeof(std::int32_t), stream);
  workers.share_out(missing.size(), [&](Worker& worker, std::size_t first, std::size_t count) {
    const Images decoded = decode_images(dataset_, std::span(missing).subspan(first, count), size);
    const std::size_t row = old_count + first;
    worker.stream().upload(images.pixels.as() + row * image_bytes, decoded.pixels.data(),
                           count * image_bytes);
    worker.stream().upload(images.labels.as<std::int32_t>() + row, decoded.labels.data(),
                           count * sizeof(std::int32_t));
    worker.stream().synchronise();
  });
  by_size_[size] = std::move(cached);
  return missing.size() * image_bytes;
}

}  // namespace fedbench
