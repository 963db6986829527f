#include "suites/imaging/image_data.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include "datasets/images/scan.hpp"
#include "mpi/message.hpp"
#include "mpi/world.hpp"
#include "runtime/machine_limits.hpp"
#include "suites/reading_settings.hpp"

namespace fedbench {

// What travels between ranks.
void serialize(auto& archive, Sample& x) {
  archive(x.name, x.label, x.split, x.source, x.patient, x.quality, x.quality_score, x.row);
}

void serialize(auto& archive, ImageFacts& x) {
  archive(x.digest, x.pixels, x.patient, x.problem, x.colour, x.turned, x.deep);
}

void serialize(auto& archive, DatasetIndex& x) {
  archive(x.storage, x.location, x.classes, x.samples);
}

int clients_with_zero_counts(const Settings& settings, std::size_t divisions, std::size_t clients,
                             std::size_t classes) {
  constexpr int kShownOneByOne = 8;
  const double rows = 3.0 * static_cast<double>(divisions * clients * classes);
  return rows > settings.integer("record.zero_count_rows") ? kShownOneByOne : INT32_MAX;
}

void declare_zero_counts(Schema& schema) {
  schema.add({Setting("record.zero_count_rows", "100000",
                      "A longer table `clients` omits n = 0, but for eight clients.")
                  .range(0)
                  .was("2147483647")});
}

DatasetIndex scan_for_all_ranks(const RunContext& context) {
  const World& world = context.world;
  const ReadingOptions options = read_reading_options(context.settings);
  DatasetIndex dataset =
      from_rank_0(world, [&] { return list_images(context.data, options, Labels::required); });
  utsname system{};
  uname(&system);
  dataset.reader = fmt::format("rank {} on {}", world.rank(), system.nodename);

  std::vector<ImageFacts> own;
  world.together([&] {
    const auto start_of = [&](int rank) { return dataset.samples.size() * rank / world.size(); };
    // A dry run makes no scratch folder.
    own = examine_images(dataset, start_of(world.rank()), start_of(world.rank() + 1),
                         context.layout.threads, nearest_existing(context.scratch));
  });
  std::vector<ImageFacts> facts;
  for (auto& part : gather(world, own)) std::ranges::move(part, std::back_inserter(facts));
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
  context.note("Networks of width {:g} at {}{} pixels, on {} of the {} images ({:.3g}%).",
               context.settings.real("model.width"), least,
               most > least ? fmt::format(" to {}", most) : "", used, images,
               100.0 * static_cast<double>(used) / static_cast<double>(images));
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
