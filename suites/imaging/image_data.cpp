#include "suites/imaging/image_data.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <tuple>

#include "datasets/images/scan.hpp"
#include "mpi/message.hpp"
#include "mpi/world.hpp"
#include "runtime/machine_limits.hpp"
#include "suites/reading_settings.hpp"

namespace fedbench {
namespace {

// What travels between ranks, named once for both writing and reading.
auto fields_of(Sample& x) {
  return std::tie(x.name, x.label, x.split, x.source, x.patient, x.quality, x.quality_score, x.row);
}
auto fields_of(ImageFacts& x) {
  return std::tie(x.digest, x.pixels, x.patient, x.problem, x.colour, x.turned, x.deep);
}

template <class T>
void write_all(MessageWriter& writer, std::vector<T>& items) {
  for (T& item : items) std::apply([&](auto&... each) { writer.write(each...); }, fields_of(item));
}

template <class T>
void read_all(MessageReader& reader, std::vector<T>& items) {
  while (!reader.done()) {
    std::apply([&](auto&... each) { reader.read(each...); }, fields_of(items.emplace_back()));
  }
}

DatasetIndex list_for_all_ranks(const RunContext& context, const ReadingOptions& options) {
  DatasetIndex dataset;
  MessageWriter writer;
  context.world.together([&] {
    if (context.world.rank() != 0) return;
    dataset = list_images(context.data, options, Labels::required);
    write_all(writer.write(dataset.storage, dataset.location, dataset.classes), dataset.samples);
  });
  const std::string message = context.world.broadcast_text(writer.bytes());
  if (context.world.rank() != 0) {
    MessageReader reader(message);
    reader.read(dataset.storage, dataset.location, dataset.classes);
    read_all(reader, dataset.samples);
  }
  return dataset;
}

}  // namespace

DatasetIndex scan_for_all_ranks(const RunContext& context) {
  const World& world = context.world;
  const ReadingOptions options = read_reading_options(context.settings);
  DatasetIndex dataset = list_for_all_ranks(context, options);
  utsname system{};
  uname(&system);
  dataset.reader = fmt::format("rank {} on {}", world.rank(), system.nodename);

  MessageWriter mine;
  world.together([&] {
    const auto start_of = [&](int rank) { return dataset.samples.size() * rank / world.size(); };
    // A dry run makes no scratch folder.
    std::vector<ImageFacts> facts =
        examine_images(dataset, start_of(world.rank()), start_of(world.rank() + 1), context.threads,
                       nearest_existing(context.scratch));
    write_all(mine, facts);
  });
  std::vector<ImageFacts> facts;
  for (const std::string& message : world.all_gather(mine.bytes())) {
    MessageReader reader(message);
    read_all(reader, facts);
  }
  world.together([&] { complete_index(dataset, facts, options); });
  return dataset;
}

void name_data(const RunContext& context, const DatasetIndex& dataset) {
  Record& record = context.record;
  record.synthetic = dataset.synthetic();
  record.data = context.data.string();
  if (dataset.storage == SampleFormat::phantom) record.data = "synthetic chest phantoms";
  if (dataset.storage == SampleFormat::drawn_fundus) record.data = "synthetic fundus images";
  if (dataset.storage == SampleFormat::drawn_shapes) record.data = "synthetic shapes";
  record.data_checksum = dataset.checksum;
  ReadingNotes notes = dataset.notes;
  if (dataset.synthetic() && dataset.classes.size() == 2) {
    notes.add(fmt::format("Positive is \"{}\".", dataset.classes[1]));
  }
  record_reading(context, notes, dataset.classes, dataset.pixel_range);
}

void note_size(const RunContext& context, std::span<const int> sizes, std::size_t used,
               std::size_t images) {
  const auto [least, most] = std::ranges::minmax(sizes);
  context.note(
      fmt::format("Networks of width {:g} at {}{} pixels, on {} of the {} images ({:.3g}%).",
                  context.settings.positive("model.width"), least,
                  most > least ? fmt::format(" to {}", most) : "", used, images,
                  100.0 * static_cast<double>(used) / static_cast<double>(images)));
  std::vector<std::string>& notes = context.record.notes;
  std::rotate(notes.begin(), notes.end() - 1, notes.end());
}

Row identify_image(const DatasetIndex& dataset, std::int32_t image, bool with_names) {
  const Sample& sample = dataset.samples[image];
  if (with_names || dataset.storage != SampleFormat::files)
    return {{"image", image}, {"name", sample.name}};
  return {{"image", image}, {"file_checksum", sample.digest}};
}

}  // namespace fedbench
