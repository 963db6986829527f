#include "datasets/download/heart_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/text.hpp"

namespace fedbench {
namespace {

struct HeartSite {
  std::string_view name;
  std::size_t complete_rows;
  /// A bit for each complete row, in hexadecimal from the top bit: 1 is a test row. These are what
  /// FLamby's call of scikit-learn's train_test_split gives, with its share of 0.66 and seed of 43.
  std::string_view test_rows;

  [[nodiscard]] bool is_test(std::size_t row) const {
    return (std::string_view("0123456789abcdef").find(test_rows[row / 4]) >> (3 - row % 4) & 1) !=
           0;
  }
};
constexpr std::array kHeartSites{
    HeartSite{"cleveland", 303,
              "040480a020b3c59dc48a03b505c0481087c001ac9430180a847015a598491260f8e2001cebe4"},
    HeartSite{"hungarian", 261,
              "1100847cb841d42c88700d510093869198d144134848122f693a0411802910ba30"},
    HeartSite{"switzerland", 46, "07863a8c80c0"},
    HeartSite{"va", 130, "464800245b65020eb85b04886003a7458"},
};

}  // namespace

std::string heart_table(const std::filesystem::path& folder) {
  // The three columns between the features and the grade are mostly missing.
  constexpr std::size_t kFeatures = 10;
  constexpr std::size_t kColumns = 14;
  std::string table =
      "age,sex,cp,trestbps,chol,fbs,restecg,thalach,exang,oldpeak,target,site,split\n";
  for (const HeartSite& site : kHeartSites) {
    const std::string file = fmt::format("processed.{}.data", site.name);
    std::vector<std::string> rows;
    for (const std::string& line : split_at(read_whole_file(folder / file), '\n')) {
      if (line.empty()) continue;
      std::vector<std::string> cells = split_at(line, ',');
      if (cells.size() != kColumns) throw CheckFailed("{} has not {} columns", file, kColumns);
      const bool is_ill = parse_number(cells.back()) != 0;
      cells.resize(kFeatures);
      if (std::ranges::count(cells, "?") > 0) continue;
      rows.push_back(fmt::format("{},{:d},{}", fmt::join(cells, ","), is_ill, site.name));
    }
    if (rows.size() != site.complete_rows) {
      throw CheckFailed("{} has {} complete rows, not {}", file, rows.size(), site.complete_rows);
    }
    for (std::size_t row = 0; row < rows.size(); ++row) {
      table += fmt::format("{},{}\n", rows[row], site.is_test(row) ? "test" : "train");
    }
  }
  return table;
}

}  // namespace fedbench
