#include "suites/surveillance/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "core/text_table.hpp"
#include "federation/metrics/statistics.hpp"

namespace fedbench::surveillance {
namespace {

/// A table's rows for each environment, in the study's order.
std::vector<Table> by_environment(const Table& table) {
  std::vector<Table> parts;
  if (table.rows() == 0) return parts;
  for (const std::int64_t clients : distinct(table.integers("clients"))) {
    const Table same_clients = table.where({{"clients", clients}});
    for (const std::string& partition : distinct(same_clients.texts("partition"))) {
      parts.push_back(same_clients.where({{"partition", partition}}));
    }
  }
  return parts;
}

/// The first row's.
TextRow cells_of(const Table& table, std::initializer_list<std::string_view> columns) {
  TextRow cells;
  for (const std::string_view column : columns) {
    cells.push_back(column == "partition" ? table.texts(column).front()
                                          : fmt::to_string(table.integers(column).front()));
  }
  return cells;
}

TextRow joined(TextRow left, const TextRow& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

/// Marks a mean that leaves out repeats or models which diverged or overflowed.
std::string missing_text(std::int64_t missing) {
  return missing > 0 ? fmt::format(" ({} without scores)", missing) : "";
}

TextRow youden_cells(const Table& step, const TextRow& methods) {
  TextRow cells = cells_of(step, {"clients", "partition", "per_client", "patients"});
  for (const std::string& method : methods) {
    const Table row = step.where({{"method", method}});
    std::string& cell = cells.emplace_back("-");
    if (row.rows() == 0) continue;
    cell = row.integers("repeats")[0] == 0 ? "no scores" : format_metric(row.reals("mean")[0]);
    if (row.integers("repeats")[0] > 1) cell += fmt::format(" ± {:.2f}", row.reals("deviation")[0]);
    if (row.integers("repeats")[0] > 0) cell += missing_text(row.integers("diverged")[0]);
  }
  return cells;
}

std::string youden_tables(const Table& youden) {
  const TextRow methods = distinct(youden.texts("method"));
  const TextRow head = joined({"clients", "partition", "per client", "patients"}, methods);
  std::map<std::string, std::vector<TextRow>> tables;
  for (const Table& environment : by_environment(youden)) {
    const std::string& partition = environment.texts("partition").front();
    std::vector<std::int64_t> steps = distinct(environment.integers("step"));
    std::string title = partition == "iid" ? "IID clients" : "One client for each site";
    if (partition != "iid" && partition != "site") {
      title = "Labels divided by Dirichlet's alpha, at the last step run";
      steps = {steps.back()};
    }
    std::vector<TextRow>& rows = tables.try_emplace(title, 1, head).first->second;
    for (const std::int64_t step : steps) {
      rows.push_back(youden_cells(environment.where({{"step", step}}), methods));
    }
  }
  std::string text;
  for (const auto& [title, rows] : tables)
    text += fmt::format("\n{}\n{}", title, align_columns(rows, 0));
  return text;
}

double defined_mean(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  return mean_of(values);
}

std::string auc_table(const Table& final_rows) {
  const TextRow methods = distinct(final_rows.texts("method"));
  std::vector<TextRow> rows{joined({"clients", "partition", "patients"}, methods)};
  for (const Table& environment : by_environment(final_rows)) {
    const Table last =
        environment.where({{"step", std::ranges::max(environment.integers("step"))}});
    TextRow& cells = rows.emplace_back(cells_of(last, {"clients", "partition", "patients"}));
    for (const std::string& method : methods) {
      const Table own = last.where({{"method", method}});
      cells.push_back(own.rows() == 0 ? "-" : format_metric(defined_mean(own.reals("auc"))));
      cells.back() += missing_text(own.rows() - own.where({{"status", "ok"}}).rows());
    }
  }
  return "\nMean AUC at the last step run\n" + align_columns(rows, 0);
}

std::string worst_hospitals(const Table& sites, std::int64_t repeats) {
  std::vector<TextRow> rows{{"method", "lowest Youden", "lowest AUC"}};
  for (const std::string& method : distinct(sites.texts("method"))) {
    const Table own = sites.where({{"method", method}});
    TextRow& cells = rows.emplace_back(
        1, method + missing_text(repeats - std::ssize(distinct(own.integers("repeat")))));
    for (const char* metric : {"youden", "auc"}) {
      double worst = HUGE_VAL;
      std::string& cell = cells.emplace_back("-");
      for (const std::string& name : distinct(own.texts("site"))) {
        const Table site = own.where({{"site", name}});
        const double mean = defined_mean(site.reals(metric));
        if (std::isnan(mean) || mean >= worst) continue;
        worst = mean;
        cell = fmt::format("{:.2f} at {} ({} positive of {})", mean, name,
                           site.integers("positives").front(), site.integers("n").front());
      }
    }
  }
  return "\nThe worst hospital at the last step run, of those whose test patients have both "
         "classes\n" +
         align_columns(rows, 3);
}

/// Such as " (60%)", if the repeats had different splits.
std::string share_text(const Table& table, std::size_t first, std::size_t count) {
  if (!table.has("share")) return "";
  return fmt::format(" ({:.0f}%)",
                     100 * std::ranges::min(std::span(table.reals("share")).subspan(first, count)));
}

/// Such as "fedyogi 0-0.85, pcr 0.9-1".
std::string winners(const Table& step, bool with_shares) {
  const std::vector<std::string>& methods = step.texts("method");
  const std::vector<double>& gammas = step.reals("gamma");
  std::vector<std::string> spans;
  for (std::size_t first = 0, last = 0; first < step.rows(); first = ++last) {
    while (last + 1 < step.rows() && methods[last + 1] == methods[first]) ++last;
    spans.push_back(fmt::format("{} {:g}", methods[first], gammas[first]));
    if (last > first) spans.back() += fmt::format("-{:g}", gammas[last]);
    if (with_shares) spans.back() += share_text(step, first, last - first + 1);
  }
  return fmt::format("{}", fmt::join(spans, ", "));
}

std::string best_tests(const Table& best) {
  const std::int64_t most = std::ranges::max(best.integers("clients"));
  std::vector<TextRow> rows{{"partition", "from per client", "patients", "test and gamma"}};
  for (const Table& environment : by_environment(best.where({{"clients", most}}))) {
    std::string before;
    for (const std::int64_t number : distinct(environment.integers("step"))) {
      const Table step = environment.where({{"step", number}});
      const std::string now = winners(step, false);
      if (std::exchange(before, now) == now) continue;
      rows.push_back(
          joined(cells_of(step, {"partition", "per_client", "patients"}), {winners(step, true)}));
    }
  }
  return fmt::format(
      "\nThe best physical or federated test, at {} clients\n"
      "It has the lowest TEP (Testing Evaluation for Pandemics), a score in which gamma weighs\n"
      "Youden's index, and 1 - gamma weighs cost, time and waste.\n{}",
      most, align_columns(rows, rows[0].size()));
}

std::string warm_up_table(const Table& warm_up, double gamma) {
  const TextRow methods = distinct(warm_up.texts("method"));
  std::vector<TextRow> rows{joined({"clients", "partition"}, methods)};
  for (const Table& environment : by_environment(warm_up.where({{"gamma", gamma}}))) {
    TextRow& cells = rows.emplace_back(cells_of(environment, {"clients", "partition"}));
    for (const std::string& method : methods) {
      const Table rivals = environment.where({{"method", method}});
      TextRow counts;
      for (const std::int64_t patients : rivals.integers("patients")) {
        counts.push_back(patients < 0 ? "never" : fmt::to_string(patients));
        counts.back() += share_text(rivals, counts.size() - 1, 1);
      }
      cells.push_back(fmt::format("{}", fmt::join(counts, " / ")));
    }
  }
  return fmt::format(
      "\nWarm-up at gamma {:g}{}: the patients in all from which a method stays ahead of {}\n{}",
      gamma, gamma == 1 ? " (Youden's index alone)" : "",
      fmt::join(distinct(warm_up.texts("rival")), " / "), align_columns(rows, 0));
}

/// Well below 0.9, the physical tests' cost decides, and no method needs a warm-up.
std::string warm_ups(const Table& warm_up) {
  const std::vector<double>& gammas = warm_up.reals("gamma");
  const double highest = std::ranges::max(gammas);
  const double high =
      std::ranges::min(gammas, {}, [](double gamma) { return std::abs(gamma - 0.9); });
  return (high < highest ? warm_up_table(warm_up, high) : "") + warm_up_table(warm_up, highest);
}

}  // namespace

std::string summarise(const Record& record) {
  const Table& youden = record.result_so_far("youden");
  if (youden.rows() == 0) return "No method has finished a step.\n";
  const auto repeats = youden.integers("repeats").front() + youden.integers("diverged").front();
  std::string text = fmt::format(
      "\nYouden's index on {} test patients: {}.{}\n{}",
      record.table("final").integers("n").front(),
      repeats == 1 ? "one repeat" : fmt::format("the mean ± deviation of {} repeats", repeats),
      youden.where({{"method", "local"}}).rows() > 0 ? " `local` is the mean over the clients."
                                                     : "",
      youden_tables(youden));
  text += auc_table(record.table("final"));
  if (record.measurements.contains("sites"))
    text += worst_hospitals(record.table("sites"), repeats);
  const Table& best = record.result_so_far("best");
  const Table& warm_up = record.result_so_far("warm_up");
  if (best.rows() > 0 && warm_up.rows() > 0)
    text +=
        best_tests(best) + warm_ups(warm_up) +
        "TEP scales Youden's index over the tests compared, so adding one can move these bounds.\n";
  if (best.has("share"))
    text +=
        "In brackets, the share of the splits in which that holds; for a range of gamma, its "
        "least.\n";
  return text;
}

}  // namespace fedbench::surveillance
