#include "cli/export/result_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "cli/export/csv_text.hpp"
#include "core/error.hpp"
#include "core/terminal_text.hpp"
#include "core/text.hpp"
#include "suites/experiment/summary.hpp"
#include "suites/experiment/tables.hpp"

namespace fedbench {
namespace {

using experiment::ResultTable;

std::string markdown_text(std::string_view text) {
  std::string escaped;
  for (const char one : printable(text)) {
    if (std::string_view("\\`*_[]<>|&$~#!").find(one) != std::string_view::npos) escaped += '\\';
    escaped += one == '\n' ? ' ' : one;
  }
  return escaped;
}

std::string latex_text(std::string_view text) {
  static const std::map<std::string_view, std::string_view> kSpelling{
      {"\\", R"(\textbackslash{})"},
      {"~", R"(\textasciitilde{})"},
      {"^", R"(\textasciicircum{})"},
      {"<", R"(\textless{})"},
      {">", R"(\textgreater{})"},
      {"|", R"(\textbar{})"},
      {"&", R"(\&)"},
      {"%", R"(\%)"},
      {"$", R"(\$)"},
      {"#", R"(\#)"},
      {"_", R"(\_)"},
      {"{", R"(\{)"},
      {"}", R"(\})"},
      {"[", "{[}"},
      {"\"", "''"},
      {" \"", " ``"},
      {" -0", " $-$0"},
      {"\n", " "},
      {"±", R"($\pm$)"},
      {"†", R"(\dag{})"}};
  const std::string plain = ' ' + printable(text);
  std::string escaped;
  for (std::string_view rest = plain; !rest.empty();) {
    const auto found = std::ranges::find_if(
        kSpelling, [&](const auto& one) { return rest.starts_with(one.first); });
    escaped += found == kSpelling.end() ? rest.substr(0, 1) : found->second;
    rest.remove_prefix(found == kSpelling.end() ? 1 : found->first.size());
  }
  return escaped.substr(1);
}

std::string joined(TextRow cells, std::string (*escape)(std::string_view),
                   std::string_view separator) {
  for (std::string& cell : cells) cell = escape(cell);
  return fmt::format("{}", fmt::join(cells, separator));
}

std::string markdown_table(const ResultTable& table) {
  std::string text = fmt::format("**{}**\n\n", markdown_text(table.title));
  for (const TextRow& row : table.rows) {
    text += fmt::format("| {} |\n", joined(row, markdown_text, " | "));
    if (&row != table.rows.data()) continue;
    for (std::size_t column = 0; column < row.size(); ++column)
      text += column < table.labels ? "|---" : "|--:";
    text += "|\n";
  }
  return fmt::format("{}\n{}\n\n", text, joined(table.footnotes, markdown_text, " "));
}

/// The adjustbox shrinks a table that is wider than the text, and leaves any other as it is.
std::string latex_table(const ResultTable& table) {
  std::string rows;
  for (const TextRow& row : table.rows) {
    rows += fmt::format("{} \\\\\n{}", joined(row, latex_text, " & "),
                        &row == table.rows.data() ? "\\midrule\n" : "");
  }
  return fmt::format(R"(\begin{{table}}
\centering
\caption{{{}. {}}}
\begin{{adjustbox}}{{max width=\linewidth}}
\begin{{tabular}}{{{}{}}}
\toprule
{}\bottomrule
\end{{tabular}}
\end{{adjustbox}}
\end{{table}}

)",
                     latex_text(table.title), joined(table.footnotes, latex_text, " "),
                     std::string(table.labels, 'l'),
                     std::string(table.rows.front().size() - table.labels, 'r'), rows);
}

/// A row for each condition, method and test set, with every figure in full.
Table csv_table(const Record& record) {
  const Table& summary = record.table(experiment::kSummary);
  const Table& paired = record.result_so_far(experiment::kPaired);
  Table wide;
  for (std::size_t row = 0; row < summary.rows();) {
    const auto key_at = [&](std::size_t at) {
      return std::tie(summary.texts("condition")[at], summary.texts("method")[at],
                      summary.texts("split")[at]);
    };
    const auto [condition, method, split] = key_at(row);
    Row cells{{"condition", condition},
              {"method", method},
              {"settings", summary.texts("tuned")[row]},
              {"split", split},
              {"failed", summary.integers("failed")[row]}};
    for (const auto key = key_at(row); row < summary.rows() && key_at(row) == key; ++row) {
      const std::string& metric = summary.texts("metric")[row];
      cells = cells + Row{{metric, summary.reals("mean")[row]},
                          {metric + "_deviation", summary.reals("deviation")[row]}};
    }
    const Table gains =
        paired.rows() > 0
            ? paired.where({{"condition", condition}, {"method", method}, {"split", split}})
            : Table();
    if (const Table& runs = record.table(experiment::kRuns); runs.has("epsilon")) {
      cells.emplace_back("epsilon",
                         runs.where({{"condition", condition}, {"method", method}, {"chosen", 1}})
                             .reals("epsilon")[0]);
    }
    if (gains.rows() > 0) cells.emplace_back("baseline", gains.texts("baseline")[0]);
    for (std::size_t gain = 0; gain < gains.rows(); ++gain) {
      for (const char* figure : {"difference", "low", "high", "p_value"}) {
        cells.emplace_back(fmt::format("{}_{}", gains.texts("metric")[gain], figure),
                           gains.reals(figure)[gain]);
      }
    }
    wide.append(cells);
  }
  return wide;
}

}  // namespace

ExportFile result_table_file(const Record& record, const std::filesystem::path& name) {
  const std::string format = lower_case(name.extension().string());
  if (!is_one_of(format, {".csv", ".md", ".tex"}))
    throw InputError("--table takes a name that ends in .csv, .md or .tex, not {}", name.string());
  if (record.suite != "experiment" || !is_finished(record.status)) {
    throw InputError(
        "--table needs the record of a finished experiment; --csv writes any record's tables");
  }
  std::string text = format == ".csv"   ? csv_text(csv_table(record))
                     : format == ".tex" ? "% \\usepackage{booktabs, adjustbox}\n"
                                        : "";
  std::vector<ResultTable> tables = experiment::result_tables(record);
  // A table leaves the terminal, where the notes stand above it, so its caption takes them.
  std::ranges::copy(record.table(experiment::kSetup).texts("sentence"),
                    std::back_inserter(tables.front().footnotes));
  std::ranges::copy_if(record.notes, std::back_inserter(tables.front().footnotes),
                       [](const std::string& note) { return note.starts_with("DP-"); });
  for (ResultTable& table : tables) {
    if (record.synthetic) table.title += " (synthetic data)";
    if (format != ".csv") text += format == ".md" ? markdown_table(table) : latex_table(table);
  }
  return {name, [text] { return text; }};
}

}  // namespace fedbench
