#include "federation/trainers/job_samples.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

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

JobSamples::Windows::Windows(JobSamples& samples, std::span<const std::int32_t> order,
                             std::size_t done, int batch)
    : samples_(&samples), order_(order), done_(done), most_(order.size()), rows_(order.size()) {
  if (samples.rows_) {
    std::ranges::transform(order, rows_.begin(),
                           [&](auto place) { return (*samples.rows_)[place]; });
    return;
  }
  most_ = std::size_t{1} * std::max(samples.cache_->budget().window / batch, 1) * batch;
  decoding_ = samples.decode(window());
}

std::span<const std::int32_t> JobSamples::Windows::window() const {
  return order_.subspan(done_, std::min(most_, order_.size() - done_));
}

std::span<const std::int32_t> JobSamples::Windows::next() {
  const auto places = window();
  if (places.empty()) return {};
  done_ += places.size();
  const auto rows = std::span(rows_).first(done_);
  if (samples_->rows_) return rows;
  samples_->upload(std::move(decoding_), places);
  std::iota(rows.end() - std::ssize(places), rows.end(), 0);
  decoding_ = samples_->decode(window());
  return rows;
}

bool JobSamples::train(Network& network, std::span<const Epoch> epochs, const Pause& pause) {
  std::vector<std::optional<Windows>> windows(epochs.size());
  for (std::size_t client = 0; client < epochs.size(); ++client) {
    const auto& [samples, order, key, place] = epochs[client];
    if (samples == nullptr) continue;
    windows[client].emplace(*samples, order, place->images, network.options().batch);
    if (!network.options().balance_classes) continue;
    samples->images_.class_counts.assign(network.graph().classes(), 0);
    for (const std::int32_t sample : order)
      ++samples->images_.class_counts.at(samples->labels_[sample]);
  }
  for (;;) {
    std::vector<ClientEpoch> parts(epochs.size());
    for (std::size_t client = 0; client < epochs.size(); ++client) {
      const Epoch& epoch = epochs[client];
      const auto rows = windows[client] ? windows[client]->next() : std::span<const std::int32_t>();
      if (!rows.empty()) parts[client] = {&epoch.samples->images_, rows, epoch.key, epoch.place};
    }
    if (std::ranges::none_of(parts, &ClientEpoch::images)) return true;
    if (!network.train(parts, pause)) return false;
  }
}

void JobSamples::precise_bn(Network& network, std::span<const std::int32_t> order) {
  const TrainingOptions& options = network.options();
  const std::size_t used = std::size_t{1} * options.precise_bn_batches * options.batch;
  Windows windows(*this, order.first(std::min(used, order.size())), 0, options.batch);
  int done = 0;
  for (auto rows = windows.next(); !rows.empty(); rows = windows.next()) {
    network.precise_bn(images_, rows, std::exchange(done, rows.size()));
  }
  stream_.synchronise();
}

bool JobSamples::predict(Network& network, std::vector<float>& probabilities, const Pause& pause) {
  const std::vector<std::int32_t> order = places();
  Windows windows(*this, order, probabilities.size() / network.graph().classes(),
                  network.options().batch);
  for (auto rows = windows.next(); !rows.empty(); rows = windows.next()) {
    if (!network.predict(images_, rows, probabilities, pause)) return false;
  }
  return true;
}

}  // namespace fedbench
