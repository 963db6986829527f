#include "datasets/data_kind.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "core/error.hpp"
#include "core/text.hpp"
#include "datasets/advice.hpp"
#include "datasets/images/image_files.hpp"
#include "datasets/images/listing.hpp"
#include "datasets/tables/columns.hpp"
#include "datasets/text/symptom_lists.hpp"

namespace fedbench {
namespace {

/// Whether `head` starts with two lines of a word and numbers. word2vec's first is two counts.
bool starts_as_vectors(const std::string& head) {
  std::istringstream lines(head);
  std::string line;
  std::string first_line;
  std::getline(std::getline(lines, first_line), line);
  const auto numbers_after_word = [](const std::string& text) {
    std::istringstream fields(text);
    std::string field;
    int numbers = 0;
    for (fields >> field; fields >> field; ++numbers) {
      if (!parse_number(field)) return 0;
    }
    return numbers;
  };
  return numbers_after_word(first_line) > 0 && numbers_after_word(line) > 1;
}

}  // namespace

std::string_view setting_of_images(const ReadingOptions& options) {
  if (!options.path_column.empty() && options.path_column != kNoColumn) return "data.path_column";
  if (!options.image_folder.empty()) return "data.image_folder";
  if (!options.levels.empty()) return "data.levels";
  return options.pixel_range ? "data.pixel_range" : "";
}

std::string_view setting_of_tables(const ReadingOptions& options) {
  if (!options.features.empty()) return "data.features";
  if (!options.categorical.empty()) return "data.categorical";
  if (!options.missing.empty()) return "data.missing";
  if (options.decimal) return "data.decimal";
  if (options.bounds_as_limits) return "data.bounds";
  if (!options.group_equal_rows) return "data.group_equal_rows";
  return options.drop_first_level ? "data.one_hot" : "";
}

DataKind guess_kind(const std::filesystem::path& path, const ReadingOptions& options) {
  constexpr std::size_t kHeadBytes = 1 << 16;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored) || is_image_file(path) ||
      is_one_of(lower_case(path.extension().native()), {".npz", ".zip", ".tar", ".gz", ".tgz"}) ||
      path.native().ends_with("-ubyte") || !setting_of_images(options).empty()) {
    return DataKind::images;
  }
  if (options.path_column == kNoColumn || !setting_of_tables(options).empty()) {
    return DataKind::patients;
  }
  std::string head(kHeadBytes, '\0');
  head.resize(std::ifstream(path, std::ios::binary).read(head.data(), kHeadBytes).gcount());
  if (starts_as_vectors(head)) return DataKind::vectors;
  head = read_table_text(path, options);
  if (head.size() > kHeadBytes) head.resize(std::min(head.find('\n', kHeadBytes), 16 * kHeadBytes));

  bool names_images = false;
  bool has_prevalences = false;
  bool is_table = false;
  parse_csv(head, [&](const CsvRow& row) {
    names_images |= std::ranges::any_of(row.cells, has_image_extension);
    has_prevalences |= is_prevalence_header(row.cells);
    is_table |=
        row.cells.size() > 1 && std::ranges::any_of(row.cells, [&](const std::string& cell) {
          return is_number(cell) || heads_labels(cell, options);
        });
    return false;
  });
  if (has_prevalences) return DataKind::prevalence;
  if (names_images) return DataKind::images;
  const ManifestSigns signs = manifest_signs(head, path.parent_path());
  if (signs.is_manifest) return DataKind::images;
  if (!signs.doubtful_column.empty()) {
    throw InputError(
        "the numbers in the column {} are also the names of images near this table. Give {} to "
        "read those images, or {} to read the table's own columns",
        excerpt(signs.doubtful_column), set_option("data.path_column", signs.doubtful_column),
        set_option("data.path_column", kNoColumn));
  }
  return is_table ? DataKind::patients : DataKind::phrases;
}

}  // namespace fedbench
