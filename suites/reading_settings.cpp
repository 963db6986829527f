#include "suites/reading_settings.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/error.hpp"
#include "core/text.hpp"

namespace fedbench {
namespace {

constexpr const char* kReading = "reading";
constexpr double kLargestPixel = 1e30;

std::optional<PixelRange> range_between(std::span<const double> ends) {
  if (ends.size() != 2 || std::max(std::abs(ends[0]), std::abs(ends[1])) > kLargestPixel) return {};
  const PixelRange range{static_cast<float>(ends[0]), static_cast<float>(ends[1])};
  return range.low < range.high ? std::optional(range) : std::nullopt;
}

}  // namespace

void declare_reading(Schema& schema, Reads kind) {
  const bool of_images = kind == Reads::images || kind == Reads::images_or_tables;
  const bool of_tables = kind == Reads::tables || kind == Reads::images_or_tables;
  // clang-format off
  std::vector<Setting> all{
    {"data.encoding", "'utf-8'", "The encoding of tables and lists."},
    {"data.sheet", "''", "Which sheet of a workbook."}};
  if (kind != Reads::lists) all.insert(all.end(), {
    {"data.label", "''", "The column of labels; empty finds it by its name."},
    {"data.positive", "[]", "The labels that count as positive."},
    Setting("data.negative", "[]", "The labels that count as negative; * is all others.").was("['*']"),
    {"data.drop_labels", "[]", "Samples with these labels are left out."},
    {"data.patient", "''", "The column of patients, whose samples stay on one side of a split."},
    Setting("data.patient_ids", "'auto'", "Whether one ID at two sites is one patient.")
        .one_of({"auto", "shared", "per_site"}).was("'per_site'"),
    {"data.site", "''", "The column of hospitals."},
    {"data.split", "''", "The column of a given split; none ignores it."},
    Setting("data.allow_overlap", "false", "Accept a given split that shares patients.").was("true")});
  if (of_images) all.insert(all.end(), {
    {"data.classes", "[]", "The classes, in the order of their numbers."},
    {"data.path_column", "''", "A manifest's column of file names."},
    Setting("data.image_folder", "''", "Where a manifest's images lie.").path(),
    {"data.levels", "[]", "What each level of folders means."},
    Setting("data.pixel_range", "[]", "Black's and white's values in images of over 8 bits.")
        .range(-kLargestPixel, kLargestPixel)});
  if (of_tables) all.insert(all.end(), {
    {"data.features", "[]", "The input columns, in order; empty chooses them by their content."},
    Setting("data.categorical", "[]", "Columns that are coded one-hot.").was("['none']"),
    Setting("data.one_hot", "'all'", "drop_first leaves out each one-hot column's first level.")
        .one_of({"all", "drop_first"}),
    {"data.missing", "[]", "Further cells that mean a missing value."},
    Setting("data.decimal", "'auto'", "The decimal mark.").one_of({"auto", ".", ",", "point", "comma"}),
    Setting("data.bounds", "'refuse'", "Whether a cell such as <0.5 is refused, or read as 0.5.")
        .one_of({"refuse", "limit"}),
    Setting("data.group_equal_rows", "true", "Keep identical rows on one side of a split.")
        .was("false")});
  // clang-format on
  for (Setting& setting : all) {
    // A value for earlier records also tells `compare` that release 0.1.0 read without this
    // setting.
    if (setting.earlier.empty() && setting.key != "data.features") setting.was(setting.usual);
    const bool is_of_files = setting.key == "data.encoding" || setting.key == "data.sheet";
    if (of_images || (of_tables && is_of_files)) setting.with_data();
  }
  schema.add(all);
}

ReadingOptions read_reading_options(const Settings& settings) {
  ReadingOptions options{.encoding = settings.text("data.encoding"),
                         .sheet = settings.text("data.sheet")};
  if (settings.has("data.label")) {
    options.label = settings.text("data.label");
    options.patient = settings.text("data.patient");
    const std::string ids = settings.text("data.patient_ids");
    if (ids != "auto")
      options.patient_ids = ids == "shared" ? PatientIds::shared : PatientIds::per_site;
    options.site = settings.text("data.site");
    options.split = settings.text("data.split");
    options.positive = settings.texts("data.positive");
    options.negative = settings.texts("data.negative");
    options.drop_labels = settings.texts("data.drop_labels");
    options.allow_overlap = settings.flag("data.allow_overlap");
  }
  if (settings.has("data.levels")) {
    options.classes = settings.texts("data.classes");
    options.path_column = settings.text("data.path_column");
    options.image_folder = settings.text("data.image_folder");
    options.levels = settings.texts("data.levels");
    const std::vector<double> ends = settings.reals("data.pixel_range");
    options.pixel_range = range_between(ends);
    if (!ends.empty() && !options.pixel_range) {
      settings.refuse("data.pixel_range", "must be black's value and then white's, such as 0,4095");
    }
  }
  if (settings.has("data.features")) {
    options.features = settings.texts("data.features");
    options.categorical = settings.texts("data.categorical");
    options.drop_first_level = settings.text("data.one_hot") == "drop_first";
    options.missing = settings.texts("data.missing");
    const std::string mark = settings.text("data.decimal");
    if (mark != "auto") options.decimal = is_one_of(mark, {".", "point"}) ? '.' : ',';
    options.bounds_as_limits = settings.text("data.bounds") == "limit";
    options.group_equal_rows = settings.flag("data.group_equal_rows");
  }
  return options;
}

void record_reading(const RunContext& context, const ReadingNotes& notes,
                    std::span<const std::string> classes, std::optional<PixelRange> range) {
  if (context.world.rank() != 0) return;
  for (const std::string& sentence : notes.sentences) context.note(sentence);
  context.record.corrections = notes.corrections;
  const auto put = [&](const char* key, const std::string& value) {
    context.record.measurements[kReading].append({{"key", key}, {"value", value}});
  };
  if (classes.size() == 2) put("positive", classes[1]);
  if (range) put("pixel_range", fmt::format("{} {}", range->low, range->high));
}

std::string pixel_range_of(const Record& record) {
  if (!record.measurements.contains(kReading)) return "";
  const Table row = record.table(kReading).where({{"key", "pixel_range"}});
  return row.rows() == 0 ? "" : row.texts("value").front();
}

std::optional<PixelRange> parse_pixel_range(std::string_view text) {
  if (text.empty()) return std::nullopt;
  std::vector<double> ends;
  for (const std::string& end : split_at(text, ' '))
    ends.push_back(parse_number(end).value_or(NAN));
  if (const std::optional<PixelRange> range = range_between(ends)) return range;
  throw InputError("the stored pixel_range \"{:.40}\" is damaged", text);
}

}  // namespace fedbench
