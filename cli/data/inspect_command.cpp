// It reads with the suites' own readers, so it refuses what a run would, in the same words.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <set>

#include "cli/data/commands.hpp"
#include "cli/data/inspection.hpp"
#include "core/error.hpp"
#include "core/settings.hpp"
#include "core/terminal_text.hpp"
#include "core/text.hpp"
#include "core/text_table.hpp"
#include "datasets/data_kind.hpp"
#include "datasets/download/downloads.hpp"
#include "datasets/tables/sheet.hpp"
#include "datasets/text/symptom_lists.hpp"
#include "datasets/text/word_vectors.hpp"
#include "suites/reading_settings.hpp"

namespace fedbench {
namespace {

struct KindNames {
  std::string_view option;
  std::string_view heading;
};
/// One entry for each DataKind, in its order.
constexpr auto kKindNames = std::to_array<KindNames>({
    {"images", "Images, for --data in `fedbench run experiment`, ensemble and strategies"},
    {"patients",
     "A table of patients, for --data in `fedbench run experiment` and, with two classes, "
     "surveillance"},
    {"vectors", "Word vectors, for --data in symptoms"},
    {"prevalence", "A prevalence table, for data.prevalence in symptoms"},
    {"phrases", "A list of phrases, for data.corpus in symptoms"},
});

ReadingOptions reading_options(const std::vector<std::string>& assignments) {
  Schema schema;
  declare_reading(schema, Reads::images_or_tables);
  Settings settings(std::move(schema));
  for (const std::string& assignment : assignments) settings.apply_assignment(assignment);
  settings.check();
  ReadingOptions reading = read_reading_options(settings);
  reading.many_classes = true;
  return reading;
}

DataKind kind_of(const InspectOptions& options, const std::filesystem::path& path,
                 const ReadingOptions& reading) try {
  if (!options.kind.empty()) {
    const auto* const named = std::ranges::find(kKindNames, options.kind, &KindNames::option);
    return static_cast<DataKind>(named - kKindNames.begin());
  }
  const bool suits_lists =
      std::ranges::all_of(options.assignments, [](std::string_view assignment) {
        return is_one_of(trimmed(assignment.substr(0, assignment.find('='))),
                         {"data.encoding", "data.sheet"});
      });
  const DataKind kind = guess_kind(path, reading);
  return kind == DataKind::images || suits_lists ? kind : DataKind::patients;
} catch (const InputError& error) {
  throw InputError("{}: {}", path.string(), error.what());
}

std::string vectors_text(const std::filesystem::path& file) {
  std::ifstream input(file, std::ios::binary);
  if (!input) throw InputError(std::strerror(errno));
  const WordVectors vectors = read_word_vectors(input, {});
  return align_columns({{"words", fmt::to_string(vectors.words_in_file)},
                        {"values of each", fmt::to_string(vectors.dimension)}},
                       2);
}

std::string prevalence_text(const std::vector<Prevalence>& table) {
  std::vector<TextRow> rows{{"symptom", "probability"}};
  for (const Prevalence& row : table)
    rows.push_back({row.symptom, fmt::to_string(row.probability)});
  return fmt::format("  symptoms  {}\n\n{}", table.size(), align_columns(rows));
}

std::string phrases_text(const std::vector<std::string>& phrases) {
  std::set<std::vector<std::string>> different;
  for (const std::string& phrase : phrases) different.insert(words_of(phrase));
  return align_columns({{"phrases", fmt::to_string(phrases.size())},
                        {"duplicates", fmt::to_string(phrases.size() - different.size())},
                        {"first", phrases.front()},
                        {"last", phrases.back()}},
                       2);
}

std::string file_text(DataKind kind, const std::filesystem::path& file,
                      const ReadingOptions& reading) try {
  if (kind == DataKind::vectors) return vectors_text(file);
  if (kind == DataKind::patients) return cohort_text(read_cohort(file, reading));
  const std::string text = read_table_text(file, reading);
  if (kind == DataKind::prevalence) return prevalence_text(parse_prevalence(text));
  return phrases_text(parse_phrases(text));
} catch (const InputError& error) {
  throw InputError("{}: {}\nIt was read as {}; --as names another kind.", file.string(),
                   error.what(), kKindNames.at(static_cast<std::size_t>(kind)).option);
}

}  // namespace

void inspect_command(const InspectOptions& options) {
  const std::filesystem::path path = path_or_fetched(options.data);
  const ReadingOptions reading = reading_options(options.assignments);
  const DataKind kind = kind_of(options, path, reading);
  const KindNames& names = kKindNames.at(static_cast<std::size_t>(kind));
  const std::string text = kind == DataKind::images
                               ? images_text(scan_images(path, reading, Labels::required))
                               : file_text(kind, path, reading);
  fmt::print("{}\n{}", names.heading, printable(text));
}

}  // namespace fedbench
