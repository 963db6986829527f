#include "suites/ensemble/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/settings.hpp"
#include "core/text_table.hpp"
#include "suites/ensemble/confidence.hpp"
#include "suites/ensemble/tables.hpp"

namespace fedbench::ensemble {
namespace {

std::string hospital_name(std::int64_t client) { return fmt::format("hospital {}", client); }

std::string metric_cell(const Table& table, std::size_t row, std::string_view metric) {
  return table.texts("status")[row] != "ok" ? table.texts("status")[row]
                                            : format_metric(table.reals(metric)[row]);
}

std::string hospitals(const Table& clients) {
  if (clients.rows() == 0) return "";
  const std::vector<std::string> splits = distinct(clients.texts("split"));
  std::vector<TextRow> rows{{""}};
  rows[0].insert(rows[0].end(), splits.begin(), splits.end());
  for (const std::int64_t client : distinct(clients.integers("client"))) {
    TextRow& row = rows.emplace_back(1, hospital_name(client));
    for (const std::string& split : splits) {
      const Table counts = clients.where({{"client", client}, {"split", split}});
      row.push_back(fmt::format("{}", fmt::join(counts.integers("n"), " / ")));
    }
  }
  return fmt::format("\nImages: {}\n{}", fmt::join(distinct(clients.texts("class")), " / "),
                     align_columns(rows));
}

/// The paper's Table 2.
std::string central_baselines(const Table& tests) {
  std::vector<TextRow> rows{{"", "precision", "recall", "F1", "accuracy", "AUC"}};
  for (const std::string_view method : {kCentral, kCentralTopTwo, kCentralAll}) {
    const Table table = tests.where({{"method", method}});
    for (std::size_t row = 0; row < table.rows(); ++row) {
      TextRow& cells = rows.emplace_back(1, display_name(method, table.texts("model")[row]));
      for (const char* metric :
           {"weighted_precision", "weighted_recall", "weighted_f1", "accuracy", "auc"}) {
        cells.push_back(metric_cell(table, row, metric));
      }
    }
  }
  if (rows.size() == 1) return "";
  return "\nExperiment 1: central training on all the data (precision, recall and F1 are "
         "support-weighted)\n" +
         align_columns(rows);
}

/// A row for each round and model of one method, and a column for each hospital.
void add_hospital_rows(std::vector<TextRow>& rows, const Table& results, const Table& kept,
                       const std::vector<std::int64_t>& clients) {
  for (const std::string& model : distinct(results.texts("model"))) {
    const std::int64_t round = results.integers("round").front();
    TextRow& row = rows.emplace_back(
        TextRow{fmt::to_string(round), display_name(results.texts("method").front(), model)});
    for (const std::int64_t client : clients) {
      const Table result = results.where({{"model", model}, {"client", client}});
      const bool entered =
          kept.where({{"round", round}, {"client", client}, {"model", model}}).rows() > 0;
      const std::string accuracy = result.rows() == 0 ? "-" : metric_cell(result, 0, "accuracy");
      row.push_back(accuracy + (entered ? '*' : ' '));
    }
  }
}

/// The paper's Tables 3 and 4.
std::string hospital_results(const Table& tests, const Table& kept) {
  const Table local = tests.where({{"method", kLocal}});
  if (local.rows() == 0) return "";
  const std::vector<std::int64_t> clients = distinct(local.integers("client"));
  std::vector<TextRow> rows{{"round", "model"}};
  for (const std::int64_t client : clients) rows[0].push_back(hospital_name(client) + ' ');
  for (const std::int64_t round : distinct(tests.integers("round"))) {
    for (const std::string_view method : {kLocal, kFineTuned, kLocalEnsemble}) {
      add_hospital_rows(rows, tests.where({{"round", round}, {"method", method}}), kept, clients);
    }
  }
  return "\nExperiment 2: accuracy on each hospital's own test images (* marks a model that it "
         "kept)\n" +
         align_columns(rows, 2);
}

/// The paper's Table 5.
std::string global_rounds(const Table& tests) {
  const Table table = tests.where({{"method", kGlobalEnsemble}});
  if (table.rows() == 0) return "";
  std::vector<TextRow> rows{
      {"round", "members", "precision", "recall", "specificity", "F1", "accuracy", "AUC"}};
  for (std::size_t row = 0; row < table.rows(); ++row) {
    TextRow& cells = rows.emplace_back(TextRow{fmt::to_string(table.integers("round")[row]),
                                               fmt::to_string(table.integers("members")[row])});
    for (const char* metric : {"precision", "recall", "specificity", "f1", "accuracy", "auc"}) {
      cells.push_back(metric_cell(table, row, metric));
    }
  }
  return fmt::format("\nExperiment 3: the global ensemble on all {} test images ({})\n{}",
                     table.integers("n").front(),
                     table.has("f1_2") ? "macro averages" : "the second class is positive",
                     align_columns(rows));
}

}  // namespace

std::string summarise(const Record& record) {
  const Table tests = record.table(kRounds).where({{"split", "test"}});
  if (tests.rows() == 0) return "No round has finished.\n";
  return hospitals(record.result_so_far(kClients)) + central_baselines(tests) +
         hospital_results(tests, record.result_so_far(kKept)) + global_rounds(tests) +
         confidence_intervals(record, Settings(record.config).seed());
}

}  // namespace fedbench::ensemble
