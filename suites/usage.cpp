#include "suites/usage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/number_text.hpp"
#include "core/settings.hpp"
#include "core/text_table.hpp"
#include "federation/metrics/metrics.hpp"

namespace fedbench {
namespace {

constexpr const char* kUsage = "usage";

/// The rows of each repeat, in the order of the rounds.
using Repeats = std::map<std::int64_t, std::vector<std::size_t>>;

std::string virtual_text(double seconds) {
  if (std::isnan(seconds)) return "-";
  return seconds < 60 ? fmt::format("{:.3g} s", seconds) : format_duration(seconds);
}

class UsageSummary {
 public:
  UsageSummary(const Table& table, double target) : table_(table), target_(target) {
    for (std::size_t row = 0; row < table.rows(); ++row)
      runs_[table.texts("label")[row]][table.integers("repeat")[row]].push_back(row);
    if (target > 0) return;
    target_ = kUndefined;
    for (const auto& [label, repeats] : runs_) {
      for (const auto& [repeat, rows] : repeats) target_ = std::fmin(target_, best_of(rows));
    }
    target_ = std::floor(target_ * 1000) / 1000;
  }

  [[nodiscard]] double target() const { return target_; }

  /// The means over the repeats, at the target and at the end.
  [[nodiscard]] TextRow cells(const std::string& label) const {
    std::vector<std::size_t> hits;
    std::vector<std::size_t> ends;
    for (const auto& [repeat, rows] : runs_.at(label)) {
      const auto hit = std::ranges::find_if(
          rows, [&](std::size_t row) { return table_.reals("score")[row] >= target_; });
      if (hit != rows.end()) hits.push_back(*hit);
      ends.push_back(rows.back());
    }
    TextRow row{label,
                hits.empty() ? "never" : fmt::format("in {} of {}", hits.size(), ends.size()), "-",
                "-", "-"};
    if (hits.size() == ends.size()) row = {label, fmt::format("{:.3g}", mean("round", hits))};
    for (const auto* rows : {&hits, &ends}) {
      if (rows->size() < ends.size()) continue;
      row.insert(row.end(), {virtual_text(mean("virtual_seconds", *rows)),
                             format_bytes(mean("bytes_to_server", *rows)),
                             format_bytes(mean("bytes_to_clients", *rows))});
    }
    for (const char* count : {"updates", "clients_heard"})
      row.push_back(fmt::format("{:.0f}", mean(count, ends)));
    if (!table_.has("masking_seconds")) return row;
    const bool is_masked = !std::isnan(mean("masking_seconds", ends));
    row.push_back(virtual_text(mean("masking_seconds", ends)));
    row.push_back(is_masked ? fmt::format("{:.3g}", mean("masking_restarts", ends)) : "-");
    return row;
  }

 private:
  [[nodiscard]] double best_of(const std::vector<std::size_t>& rows) const {
    double best = kUndefined;
    for (const std::size_t row : rows) best = std::fmax(best, table_.reals("score")[row]);
    return best;
  }

  [[nodiscard]] double mean(std::string_view name, const std::vector<std::size_t>& rows) const {
    double sum = 0;
    for (const std::size_t row : rows) {
      sum += name.ends_with("seconds") ? table_.reals(name)[row]
                                       : static_cast<double>(table_.integers(name)[row]);
    }
    return sum / static_cast<double>(rows.size());
  }

  const Table& table_;
  double target_;
  std::map<std::string, Repeats> runs_;
};

}  // namespace

Row clock_columns(const Usage& usage) {
  return {{"virtual_seconds", usage.virtual_seconds},
          {"bytes_to_server", usage.bytes_to_server},
          {"bytes_to_clients", usage.bytes_to_clients}};
}

std::string label_at_clients(const std::string& label, const GraphPlan& plan, int run) {
  const WeightLayout layout(plan.networks[plan.runs[run].network].graph);
  return label +
         (plan.runs[run].protocol.needs(layout).personal_models ? " (clients' own models)" : "");
}

void write_usage(Record& record, const UsageRow& row, const Usage& usage, bool has_clock,
                 bool is_masked) {
  Usage shown = usage;
  if (!has_clock) shown.virtual_seconds = kUndefined;
  record.measurements[kUsage].append(Row{{"label", row.label},
                                         {"repeat", row.repeat},
                                         {"round", row.round},
                                         {"split", row.split},
                                         {"score", row.score},
                                         {"updates", usage.updates},
                                         {"clients_heard", usage.clients_heard}} +
                                     clock_columns(shown) +
                                     (is_masked ? Row{{"masking_seconds", usage.masking_seconds},
                                                      {"masking_restarts", usage.masking_restarts}}
                                                : Row{}));
}

std::string usage_text(const Record& record) {
  if (!record.measurements.contains(kUsage)) return "";
  const Table& table = record.table(kUsage);
  const Settings settings(record.config);
  const double given = settings.real("run.target_accuracy");
  const UsageSummary summary(table, given);
  std::vector<TextRow> rows{
      {"", "to the target", "", "", "", "in all", "", "", "", ""},
      {"run", "round", "time", "up", "down", "time", "up", "down", "updates", "from clients"}};
  if (table.has("masking_seconds")) {
    rows[0].insert(rows[0].end(), {"masks", ""});
    rows[1].insert(rows[1].end(), {"work", "restarts"});
  }
  for (const std::string& label : distinct(table.texts("label")))
    rows.push_back(summary.cells(label));
  std::string metric = settings.text("run.target_metric");
  std::ranges::replace(metric, '_', ' ');
  const std::string& split = table.texts("split").front();
  std::string text =
      fmt::format("Virtual time and bytes to {} {:g} on {}{}:\n{}", metric, summary.target(),
                  split == "outsider" ? "the external test set" : split,
                  given > 0 ? "" : ", the most that every run reaches (run.target_accuracy)",
                  align_columns(rows));
  if (distinct(table.integers("repeat")).size() > 1) text += "These are means over the seeds.\n";
  if (table.has("masking_seconds"))
    text +=
        "The masks' work is measured on this machine, over all clients and the server, and is no "
        "part of virtual time.\n";
  return text + '\n';
}

}  // namespace fedbench
