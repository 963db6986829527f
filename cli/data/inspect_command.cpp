// It reads with the suites' own readers, so it refuses what a run would, in the same words.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <set>

#include "cli/commands.hpp"
#include "cli/data/commands.hpp"
#include "cli/data/inspection.hpp"
#include "cli/terminal_text.hpp"
#include "datasets/data_kind.hpp"
#include "datasets/download/downloads.hpp"
#include "datasets/images.hpp"
#include "datasets/readers/text.hpp"
#include "datasets/symptom_lists.hpp"
#include "datasets/word_vectors.hpp"
#include "kernels/error.hpp"
#include "suites/settings.hpp"
#include "suites/surveillance/options.hpp"
#include "suites/text_table.hpp"

namespace fedbench {
namespace {

struct KindNames {
  std::string_view option;
  std::string_view heading;
};
/// In the order of DataKind.
constexpr auto kKindNames = std::to_array<KindNames>({
    {"images", "Images, for --data in ensemble and strategies"},
    {"patients", "A table of patients, for --data in surveillance"},
    {"vectors", "Word vectors, for --data in symptoms"},
    {"prevalence", "A prevalence table, for data.prevalence in symptoms"},
    {"phrases", "A list of phrases, for data.corpus in symptoms"},
});

DataKind kind_of(const InspectOptions& options, const std::filesystem::path& path) {
  if (options.kind.empty())
    return options.assignments.empty() ? guess_kind(path) : DataKind::patients;
  const auto* const named = std::ranges::find(kKindNames, options.kind, &KindNames::option);
  return static_cast<DataKind>(named - kKindNames.begin());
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
                      const CohortColumns& columns) try {
  if (kind == DataKind::vectors) return vectors_text(file);
  const std::string text = read_whole_file(file);
  if (kind == DataKind::patients) return cohort_text(parse_cohort(text, columns));
  if (kind == DataKind::prevalence) return prevalence_text(parse_prevalence(text));
  return phrases_text(parse_phrases(text));
} catch (const InputError& error) {
  throw InputError(fmt::format("{}: {}\nIt was read as {}; --as names another kind.", file.string(),
                               error.what(), kKindNames.at(static_cast<std::size_t>(kind)).option));
}

}  // namespace

void inspect_command(const InspectOptions& options) {
  const CohortColumns columns = surveillance::cohort_columns(
      layered_settings({.suite = "surveillance", .assignments = options.assignments}));
  const std::filesystem::path path = path_or_fetched(options.data);
  const DataKind kind = kind_of(options, path);
  const auto print = [kind](const std::string& text) {
    fmt::print("{}\n{}", kKindNames.at(static_cast<std::size_t>(kind)).heading, printable(text));
  };
  if (kind != DataKind::images) return print(file_text(kind, path, columns));
  const Catalogue catalogue = scan_dataset(path);
  const ImageSurvey survey = survey_images(catalogue);
  print(images_text(catalogue, survey));
  refuse_unreadable(survey.unreadable);
}

}  // namespace fedbench
