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

ReadingOptions read_reading_options(const Settings& settings) {
  const auto has = [&](std::string_view key) { return settings.entries().contains(key); };
  ReadingOptions options{.encoding = settings.text("data.encoding"),
                         .sheet = settings.text("data.sheet")};
  if (has("data.label")) {
    options.label = settings.text("data.label");
    options.patient = settings.text("data.patient");
    const std::string ids = settings.choice("data.patient_ids", {"auto", "shared", "per_site"});
    if (ids != "auto")
      options.patient_ids = ids == "shared" ? PatientIds::shared : PatientIds::per_site;
    options.site = settings.text("data.site");
    options.split = settings.text("data.split");
    options.positive = settings.texts("data.positive");
    options.negative = settings.texts("data.negative");
    options.drop_labels = settings.texts("data.drop_labels");
    options.allow_overlap = settings.flag("data.allow_overlap");
  }
  if (has("data.levels")) {
    options.classes = settings.texts("data.classes");
    options.path_column = settings.text("data.path_column");
    options.image_folder = settings.text("data.image_folder");
    options.levels = settings.texts("data.levels");
    const std::vector<double> ends = settings.reals("data.pixel_range", -kLargestPixel);
    options.pixel_range = range_between(ends);
    if (!ends.empty() && !options.pixel_range) {
      settings.refuse("data.pixel_range", "must be black's value and then white's, such as 0,4095");
    }
  }
  if (has("data.features")) {
    options.features = settings.texts("data.features");
    options.categorical = settings.texts("data.categorical");
    options.missing = settings.texts("data.missing");
    const std::string mark = settings.choice("data.decimal", {"auto", ".", ",", "point", "comma"});
    if (mark != "auto") options.decimal = is_one_of(mark, {".", "point"}) ? '.' : ',';
    options.bounds_as_limits = settings.choice("data.bounds", {"refuse", "limit"}) == "limit";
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
  throw InputError(fmt::format("the stored pixel_range \"{:.40}\" is damaged", text));
}

}  // namespace fedbench
