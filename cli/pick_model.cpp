#include "cli/pick_model.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/error.hpp"
#include "core/text.hpp"
#include "suites/imaging/image_data.hpp"
#include "suites/strategies/tables.hpp"

namespace fedbench {
namespace {

/// The columns that tell one model from another.
bool is_axis(const Column& column) {
  return !is_one_of(column.name, {"model", "classes", "input_size", "width", "vote", "sha256",
                                  "variant", "scaling"});
}

std::string text_at(const Column& column, std::size_t row) {
  return std::visit([&](const auto& cells) { return fmt::format("{}", cells[row]); },
                    column.values);
}

void keep_matching(std::vector<std::size_t>& rows, const Table& table, std::string_view pick) {
  const std::size_t equals = pick.find('=');
  const auto column = std::ranges::find(table.columns(), pick.substr(0, equals), &Column::name);
  if (equals == std::string_view::npos || column == table.columns().end()) {
    std::vector<std::string> names;
    for (const Column& each : table.columns()) {
      if (is_axis(each)) names.push_back(each.name);
    }
    throw InputError("--pick takes COLUMN=VALUE, not \"{}\"; the columns are {}", pick,
                     fmt::join(names, ", "));
  }
  const std::string_view wanted = pick.substr(equals + 1);
  std::vector<std::string> choices;
  std::erase_if(rows, [&](std::size_t row) {
    const std::string& cell = choices.emplace_back(text_at(*column, row));
    return cell != wanted && !(parse_number(cell) && parse_number(cell) == parse_number(wanted));
  });
  if (!rows.empty()) return;
  throw InputError("no final model matches --pick {}: the choices left are {}", pick,
                   fmt::join(distinct(choices), ", "));
}

}  // namespace

std::string pick_model(Record& record, std::span<const std::string> picks) {
  const Table& weights = record.result_so_far(strategies::kWeights);
  if (!weights.has("run")) {  // The surveillance study has another table of this name.
    if (picks.empty()) return "";
    throw InputError("--pick needs a record of experiment or strategies with a finished method");
  }
  std::vector<std::size_t> rows(weights.rows());
  std::iota(rows.begin(), rows.end(), 0);
  for (const std::string& pick : picks) keep_matching(rows, weights, pick);
  // An experiment's default model is also what a site alone picks.
  if (picks.empty() || (picks.size() == 1 && picks[0].starts_with("site="))) {
    const FinalModel product = final_models(record).front();
    keep_matching(rows, weights, "method=" + product.method);
    keep_matching(rows, weights, "sha256=" + product.sha256);
  }
  // Of an experiment's runs that match, those with the chosen settings go first.
  const auto is_chosen = [&](std::size_t one) {
    return weights.has("chosen") && weights.integers("chosen")[one] == 1;
  };
  std::ranges::stable_partition(rows, is_chosen);
  const std::size_t row = rows.front();
  std::vector<std::string> sites;
  for (const std::size_t other : rows) {
    const auto agrees = [&](const char* column) {
      return weights.integers(column)[other] == weights.integers(column)[row];
    };
    if (weights.has("site") && agrees("run") && agrees("client"))
      sites.push_back(weights.texts("site")[other]);
  }
  if (sites.size() > 1) {
    throw InputError(
        "this model's inputs are scaled by site, so say whose rows it gets: --pick site=NAME, with "
        "one of {}",
        fmt::join(sites, ", "));
  }
  record.results["models"] = weights.slice(row, row + 1);

  std::vector<std::string> axes;
  for (const Column& column : weights.columns()) {
    const std::string cell = text_at(column, row);
    const bool repeats_others = is_one_of(column.name, {"condition", "tuned"});
    if (is_axis(column) && !repeats_others && cell != "nan" && !cell.empty())
      axes.push_back(fmt::format("{}={}", column.name, cell));
  }
  return fmt::format("Model: {}\n", fmt::join(axes, " "));
}

std::vector<std::string> class_names(const Record& record) {
  return distinct(record.table(kClientsTable).texts("class"));
}

}  // namespace fedbench
