#include "cli/table_comparison.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <compare>
#include <numeric>
#include <span>

namespace fedbench {
namespace {

/// The columns that say which row it is, the round first. Every other holds a value.
constexpr std::array kAxes{"round",  "run",     "method",    "model",   "distribution", "filter",
                           "repeat", "clients", "partition", "step",    "simulation",   "noise",
                           "draw",   "epsilon", "gamma",     "rival",   "client",       "split",
                           "slot",   "label",   "patient",   "feature", "image",        "symptom"};
/// Counts of examples, whose gap is a share of the row's `n`.
constexpr std::array kCounts{"tp", "fp", "tn", "fn"};
/// Hashes, and what follows from a threshold or a tie, such as early stopping.
constexpr std::array kUnjudged{"sha256",  "member",  "round",       "epochs",
                               "members", "changed", "single_class"};

bool is_among(std::string_view name, std::span<const char* const> names) {
  return std::ranges::find(names, name) != names.end();
}

/// As in the digest, all NaNs are one value, and 0 is not -0.
std::strong_ordering order(double left, double right) {
  if (std::isnan(left) || std::isnan(right)) return std::isnan(left) <=> std::isnan(right);
  if (left != right)
    return left < right ? std::strong_ordering::less : std::strong_ordering::greater;
  return std::bit_cast<std::int64_t>(left) <=> std::bit_cast<std::int64_t>(right);
}

template <class T>
std::strong_ordering order(const T& left, const T& right) {
  return left <=> right;
}

/// A row of the first table (side 0) or the second (side 1).
struct RowOf {
  int side;
  std::size_t row;
};

/// A column that both tables have, with one type.
struct SharedColumn {
  std::string name;
  std::array<const Column::Values*, 2> sides;
  bool is_count = is_among(name, kCounts);
  bool is_judged = !is_among(name, kUnjudged);

  template <class T>
  [[nodiscard]] const T& at(RowOf cell) const {
    return std::get<std::vector<T>>(*sides[cell.side])[cell.row];
  }
  [[nodiscard]] std::strong_ordering compare(RowOf left, RowOf right) const {
    return std::visit(
        [&]<class T>(const std::vector<T>& cells) { return order(cells[left.row], at<T>(right)); },
        *sides[left.side]);
  }
  [[nodiscard]] std::string text(RowOf cell) const {
    return std::visit([&](const auto& cells) { return fmt::to_string(cells[cell.row]); },
                      *sides[cell.side]);
  }
};

std::strong_ordering compare_rows(std::span<const SharedColumn> columns, RowOf left, RowOf right) {
  for (const SharedColumn& column : columns) {
    if (const auto result = column.compare(left, right); std::is_neq(result)) return result;
  }
  return std::strong_ordering::equal;
}

const std::vector<std::int64_t>* integers_if_any(const Table& table, std::string_view name) {
  const auto found = std::ranges::find(table.columns(), name, &Column::name);
  return found == table.columns().end() ? nullptr
                                        : std::get_if<std::vector<std::int64_t>>(&found->values);
}

class Matcher {
 public:
  Matcher(std::string_view name, const Table& first, const Table& second,
          std::optional<double> tolerance)
      : tables_{&first, &second},
        rounds_{integers_if_any(first, "round"), integers_if_any(second, "round")},
        examples_(integers_if_any(first, "n")),
        tolerance_(tolerance) {
    // In "final", the round is an outcome: a study may stop by itself.
    share_columns(std::span(kAxes).subspan(name == "final" ? 1 : 0));
    for (const int side : {0, 1}) {
      if (rounds_[side] == nullptr || rounds_[side]->empty() || name == "final") continue;
      last_rounds_[side] = std::ranges::max(*rounds_[side]);
    }
  }

  TableComparison match() && {
    const std::vector<std::size_t> first = sorted_rows(0);
    const std::vector<std::size_t> second = sorted_rows(1);
    auto left = first.begin();
    auto right = second.begin();
    while (left != first.end() && right != second.end()) {
      const auto result = compare_rows(axes_, {0, *left}, {1, *right});
      if (std::is_eq(result)) {
        meet_pair({0, *left++}, {1, *right++});
      } else {
        meet_single(std::is_lt(result) ? RowOf{0, *left++} : RowOf{1, *right++});
      }
    }
    while (left != first.end()) meet_single({0, *left++});
    while (right != second.end()) meet_single({1, *right++});
    return std::move(result_);
  }

 private:
  void share_columns(std::span<const char* const> axes) {
    // A table has no columns until it has a row.
    const std::vector<Column>& first = tables_[tables_[0]->rows() > 0 ? 0 : 1]->columns();
    const std::vector<Column>& second = tables_[tables_[1]->rows() > 0 ? 1 : 0]->columns();
    for (const Column& column : first) {
      const auto other = std::ranges::find(second, column.name, &Column::name);
      if (other == second.end() || other->values.index() != column.values.index()) {
        result_.odd_columns.push_back(column.name);
      } else {
        (is_among(column.name, axes) ? axes_ : values_)
            .push_back({column.name, {&column.values, &other->values}});
      }
    }
    for (const Column& column : second) {
      if (std::ranges::count(first, column.name, &Column::name) == 0) {
        result_.odd_columns.push_back(column.name);
      }
    }
    std::ranges::sort(axes_, {},
                      [&](const SharedColumn& axis) { return std::ranges::find(axes, axis.name); });
  }

  /// The values settle the order of rows with the same axes, so that equal tables always match.
  [[nodiscard]] std::vector<std::size_t> sorted_rows(int side) const {
    std::vector<std::size_t> rows(tables_[side]->rows());
    std::iota(rows.begin(), rows.end(), 0);
    std::ranges::sort(rows, [&](std::size_t left, std::size_t right) {
      const auto by_axes = compare_rows(axes_, {side, left}, {side, right});
      return std::is_lt(std::is_neq(by_axes) ? by_axes
                                             : compare_rows(values_, {side, left}, {side, right}));
    });
    return rows;
  }

  /// The gap between two cells that differ.
  [[nodiscard]] double gap(const SharedColumn& column, RowOf left, RowOf right) const {
    if (std::holds_alternative<std::vector<double>>(*column.sides[0])) {
      const double first = column.at<double>(left);
      const double second = column.at<double>(right);
      // One example decides whether a class is ever predicted, and the counts answer for it.
      if (column.name.starts_with("precision") && std::isnan(first + second)) return 0;
      if (!std::isfinite(first) || !std::isfinite(second)) return HUGE_VAL;
      return std::abs(first - second) / std::max({1.0, std::abs(first), std::abs(second)});
    }
    if (!column.is_count || examples_ == nullptr ||
        !std::holds_alternative<std::vector<std::int64_t>>(*column.sides[0])) {
      return HUGE_VAL;
    }
    const std::int64_t first = column.at<std::int64_t>(left);
    const std::int64_t second = column.at<std::int64_t>(right);
    const std::int64_t examples = (*examples_)[left.row];
    if (first < 0 || second < 0 || examples <= 0) return HUGE_VAL;
    return static_cast<double>(std::abs(first - second)) / static_cast<double>(examples);
  }

  void meet_pair(RowOf left, RowOf right) {
    ++result_.matched;
    const bool is_earliest = is_earlier(left);
    bool differs = false;
    std::vector<Difference> cells;
    for (const SharedColumn& column : values_) {
      if (std::is_eq(column.compare(left, right))) continue;
      differs = true;
      const double size = column.is_judged ? gap(column, left, right) : 0;
      if (size > result_.largest_gap) {
        result_.largest_gap = size;
        result_.largest_gap_column = column.name;
      }
      if (!column.is_judged && std::ranges::count(result_.unjudged_columns, column.name) == 0) {
        result_.unjudged_columns.push_back(column.name);
      }
      if (is_earliest && (!tolerance_ || size > *tolerance_)) {
        cells.push_back({column.name, column.text(left), column.text(right)});
      }
    }
    result_.different += differs ? 1 : 0;
    if (!cells.empty()) keep_as_earliest(left, std::move(cells));
  }

  void meet_single(RowOf row) {
    ++(row.side == 0 ? result_.only_first : result_.only_second);
    const std::optional<std::int64_t>& other_ended = last_rounds_[1 - row.side];
    if (tolerance_ && other_ended && round_of(row) > *other_ended) return;
    if (!is_earlier(row)) return;
    keep_as_earliest(row, {{"the row", row.side == 0 ? "present" : "absent",
                            row.side == 0 ? "absent" : "present"}});
  }

  [[nodiscard]] std::int64_t round_of(RowOf row) const {
    return rounds_[row.side] == nullptr ? -1 : (*rounds_[row.side])[row.row];
  }

  [[nodiscard]] bool is_earlier(RowOf row) const {
    return !result_.earliest || round_of(row) < result_.earliest->round;
  }

  void keep_as_earliest(RowOf row, std::vector<Difference> cells) {
    std::vector<std::string> place;
    for (const SharedColumn& axis : axes_) {
      const std::string text = axis.text(row);
      if (text != "nan") place.push_back(fmt::format("{} {}", axis.name, text));
    }
    result_.earliest = {round_of(row), fmt::to_string(fmt::join(place, ", ")), std::move(cells)};
  }

  std::array<const Table*, 2> tables_;
  std::array<const std::vector<std::int64_t>*, 2> rounds_;
  std::array<std::optional<std::int64_t>, 2> last_rounds_;
  const std::vector<std::int64_t>* examples_;
  std::optional<double> tolerance_;
  std::vector<SharedColumn> axes_;
  std::vector<SharedColumn> values_;
  TableComparison result_;
};

}  // namespace

TableComparison compare_tables(std::string_view name, const Table& first, const Table& second,
                               std::optional<double> tolerance) {
  return Matcher(name, first, second, tolerance).match();
}

}  // namespace fedbench
