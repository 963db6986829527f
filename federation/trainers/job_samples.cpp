#include "federation/trainers/job_samples.hpp"

#include <algorithm>
#include <numeric>

namespace fedbench {

JobSamples::JobSamples(const ImageCache& cache, int size, SampleIndices samples, Stream& stream)
    : stream_(stream),
      cache_(&cache),
      samples_(std::move(samples)),
      labels_(samples_.size()),
      images_{.size = size},
      rows_(cache.rows_of(size, samples_)) {
  std::ranges::transform(samples_, labels_.begin(),
                         [&](auto sample) { return cache.dataset().samples[sample].label; });
  if (rows_) {
    images_ = cache.images(size);
  } else if (std::ssize(samples_) <= cache.budget().window) {  // One window serves every epoch.
    rows_ = places();
    upload(decode(*rows_), *rows_);
  }
}

JobSamples::JobSamples(std::span<const float> rows, std::vector<std::int32_t> labels,
                       Stream& stream)
    : stream_(stream),
      labels_(std::move(labels)),
      images_(upload_rows(stream, rows, labels_)),
      rows_(places()) {}

std::vector<std::int32_t> JobSamples::places() const {
  std::vector<std::int32_t> all(labels_.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

void JobSamples::set_labels(std::vector<std::int32_t> labels) {
  labels_ = std::move(labels);
  if (!rows_) return;
  std::vector<std::int32_t> by_row(images_.count);
  for (std::size_t place = 0; place < labels_.size(); ++place)
    by_row[(*rows_)[place]] = labels_[place];
  images_.labels = to_device<std::int32_t>(stream_, by_row);
}

JobSamples::Decoding JobSamples::decode(std::span<const std::int32_t> places) const {
  const auto share = divide_up<std::size_t>(places.size(), cache_->budget().decoders);
  Decoding parts;
  for (std::size_t first = 0; first < places.size(); first += share) {
    SampleIndices part(std::min(share, places.size() - first));
    std::ranges::transform(places.subspan(first, part.size()), part.begin(),
                           [&](auto place) { return samples_[place]; });
    parts.push_back(std::async(std::launch::async, decode_images, std::cref(cache_->dataset()),
                               std::move(part), images_.size));
  }
  return parts;
}

void JobSamples::upload(Decoding decoding, std::span<const std::int32_t> places) {
  if (const auto count = static_cast<int>(places.size()); images_.count < count) {
    stream_.synchronise();
    std::vector<int> class_counts = std::move(images_.class_counts);
    images_ = cache_->allocate(images_.size, count, stream_.device());
    images_.count = count;
    images_.class_counts = std::move(class_counts);
  }
  for (std::size_t bytes = 0; std::future<Images> & part : decoding) {
    const std::vector<std::uint8_t> pixels = part.get().pixels;
    stream_.upload(images_.pixels.as() + bytes, pixels.data(), pixels.size());
    bytes += pixels.size();
  }
  std::vector<std::int32_t> labels(places.size());
  std::ranges::transform(places, labels.begin(), [&](auto place) { return labels_[place]; });
  stream_.upload(images_.labels.as(), labels.data(), std::span(labels).size_bytes());
}

bool JobSamples::in_windows(std::span<const std::int32_t> order, std::size_t done, int batch,
                            const std::function<bool(std::span<const std::int32_t>)>& work) {
  std::vector<std::int32_t> rows(order.size());
  if (rows_) {
    std::ranges::transform(order, rows.begin(), [&](auto place) { return (*rows_)[place]; });
    return work(rows);
  }
  const std::size_t most = std::size_t{1} * std::max(cache_->budget().window / batch, 1) * batch;
  const auto window_at = [&](std::size_t first) {
    return order.subspan(first, std::min(most, order.size() - first));
  };
  for (Decoding next = decode(window_at(done)); done < order.size();) {
    const auto window = window_at(done);
    upload(std::move(next), window);
    std::iota(&rows[done], &rows[done] + window.size(), 0);
    done += window.size();
    next = decode(window_at(done));
    if (!work(std::span(rows).first(done))) return false;
  }
  return true;
}

std::optional<double> JobSamples::train(Network& network, std::span<const std::int32_t> order,
                                        RandomKey key, EpochPlace& place, const Pause& pause) {
  if (network.options().balance_classes) {
    images_.class_counts.assign(network.graph().classes(), 0);
    for (const std::int32_t sample : order) ++images_.class_counts.at(labels_[sample]);
  }
  const bool ended = in_windows(order, place.images, network.options().batch, [&](auto rows) {
    return network.train(images_, rows, key, place, pause).has_value();
  });
  return ended ? std::optional(place.loss_sum / static_cast<double>(order.size())) : std::nullopt;
}

void JobSamples::precise_bn(Network& network, std::span<const std::int32_t> order) {
  const TrainingOptions& options = network.options();
  const std::size_t used = std::size_t{1} * options.precise_bn_batches * options.batch;
  int done = 0;
  in_windows(order.first(std::min(used, order.size())), 0, options.batch, [&](auto rows) {
    network.precise_bn(images_, rows, std::exchange(done, rows.size()));
    return true;
  });
  stream_.synchronise();
}

bool JobSamples::predict(Network& network, std::vector<float>& probabilities, const Pause& pause) {
  return in_windows(
      places(), probabilities.size() / network.graph().classes(), network.options().batch,
      [&](auto rows) { return network.predict(images_, rows, probabilities, pause); });
}

}  // namespace fedbench
