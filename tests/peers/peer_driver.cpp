// Runs one model for the comparisons with PyTorch:  peer_driver FOLDER KEY=VALUE...
//
// From FOLDER it reads `weights` and `data` (pixels [count, size, size, 3] and labels). It writes
// `gradientsN` for each of the first batches at those weights, `trained`, and `results`: the
// probabilities before training, and the loss of each call to Network::train. All are safetensors.
// If `weights` is a model file, it gives the graph too. With the key `augment`, the driver only
// augments the images.
#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <numeric>

#include "kernels/devices/devices.hpp"
#include "models/model_file.hpp"
#include "models/network.hpp"
#include "models/safetensors.hpp"
#include "models/weights.hpp"

namespace fedbench {
namespace {

using Arguments = std::map<std::string, std::string>;

template <class T>
std::vector<T> read_as(SafetensorsFile& file, const std::string& name) {
  const std::vector<float> values = file.read(name);
  return {values.begin(), values.end()};
}

void save(const std::filesystem::path& file, const std::string& bytes) {
  std::ofstream stream(file, std::ios::binary);
  stream.exceptions(std::ios::failbit | std::ios::badbit);
  stream << bytes << std::flush;
}

TrainingOptions training_options(const Arguments& arguments, const Graph& graph) {
  return {
      .batch = std::stoi(arguments.at("batch")),
      .optimiser = arguments.at("optimiser") == "sgd" ? OptimiserKind::sgd : OptimiserKind::adam,
      .learning_rate = std::stof(arguments.at("learning_rate")),
      .momentum = std::stof(arguments.at("momentum")),
      .first_trained_stage = first_trained_stage(graph, arguments.at("trainable")),
      .balance_classes = arguments.at("balanced") == "True",
      .precise_bn_batches = std::stoi(arguments.at("precise_bn"))};
}

/// Writes `augmented`: the images in [0, 1] under every kind of augmentation, and each one's draw.
void save_augmented(Stream& stream, const DeviceImages& images, std::span<const std::int32_t> order,
                    const std::filesystem::path& folder, bool reflect) {
  const Buffer indices = to_device(stream, order);
  const Feed feed{.pixels = images.pixels.as<std::uint8_t>(),
                  .order = indices.as<std::int32_t>(),
                  .pixel_channels = 3};
  const Buffer device_feed = to_device(stream, std::span(&feed, 1));
  const Buffer y = stream.device().allocate(images.pixels.bytes() * sizeof(float));
  op::AssembleBatch op{
      images.count,           images.size,      {0, 0, 0}, {1, 1, 1},
      device_feed.as<Feed>(), Element::float32, y.as(),    {true, true, true, true, reflect}};
  stream.run(op);
  const std::vector<float> values = to_host(stream, y.as<float>(), images.pixels.bytes());
  op.feed = &feed;
  std::vector<float> draws;
  for (int row = 0; row < images.count; ++row) {
    const AugmentationDraw d = op.draw(row);
    for (const double value :
         {d.zoom, d.aspect, d.angle, d.shift_x, d.shift_y, double{d.contrast}, double{d.brightness},
          1.0 * d.crop_x, 1.0 * d.crop_y, d.flipped ? 1.0 : 0.0}) {
      draws.push_back(static_cast<float>(value));
    }
  }
  const std::vector<NamedTensor> tensors{
      {"images", {images.count, images.size, images.size, 3}, values},
      {"draws", {images.count, 10}, draws}};
  save(folder / "augmented", write_safetensors(tensors));
}

void drive(const std::filesystem::path& folder, const Arguments& arguments) {
  const auto number = [&](const char* key) { return std::stoi(arguments.at(key)); };
  const bool binary = number("outputs") == 1;
  const Graph graph =
      build_model({.architecture = arguments.at("model"),
                   .classes = binary ? 2 : number("outputs"),
                   .input_size = number("size"),
                   .loss = binary ? LossKind::binary : LossKind::softmax,
                   .layers = arguments.contains("augment") ? "" : layers_in(folder / "weights")});
  const ChosenDevice chosen = choose_device(arguments.at("device"));
  const auto stream = chosen.device->open_stream();
  SafetensorsFile data(folder / "data");
  const DeviceImages images =
      upload_images(*stream, read_as<std::uint8_t>(data, "pixels"),
                    read_as<std::int32_t>(data, "labels"), number("size"), 3);
  std::vector<std::int32_t> order(images.count);
  std::iota(order.begin(), order.end(), 0);
  if (arguments.contains("augment"))
    return save_augmented(*stream, images, order, folder, arguments.at("augment") == "reflect");
  Network network(*stream, graph, training_options(arguments, graph));
  const auto train = [&](int first, int count) {
    const auto part = std::span(order).subspan(first, std::min(count, images.count - first));
    return static_cast<float>(network.train(images, part, {}));
  };

  const std::vector<float> weights = read_weights(graph, folder / "weights");
  for (int index = 0; index < number("gradient_batches"); ++index) {
    network.set_weights(weights);
    train(index * number("batch"), number("batch"));
    std::vector<float> gradients = network.gradients();
    gradients.resize(graph.size);
    save(folder / fmt::format("gradients{}", index), to_safetensors(graph, gradients));
  }

  network.set_weights(weights);
  const std::vector<float> probabilities = network.predict(images, order);
  std::vector<float> losses;
  for (int first = 0; first < images.count; first += number("images_per_call")) {
    losses.push_back(train(first, number("images_per_call")));
  }
  network.precise_bn(images, order);
  save(folder / "trained", to_safetensors(graph, network.weights()));
  const std::vector<NamedTensor> results{
      {"probabilities", {images.count, graph.classes()}, probabilities},
      {"losses", {std::ssize(losses)}, losses}};
  save(folder / "results", write_safetensors(results));
}

}  // namespace
}  // namespace fedbench

int main(int count, char** words) try {
  const std::vector<std::string> all(words, words + count);
  fedbench::Arguments arguments;
  for (const std::string& word : all) {
    const std::size_t equals = word.find('=');
    if (equals != std::string::npos) arguments[word.substr(0, equals)] = word.substr(equals + 1);
  }
  fedbench::drive(all.at(1), arguments);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "peer_driver: %s\n", error.what());
  return 1;
}
