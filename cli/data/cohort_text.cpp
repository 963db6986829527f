#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "cli/data/inspection.hpp"
#include "core/text_table.hpp"

namespace fedbench {
namespace {

std::string sites_text(const Cohort& cohort) {
  std::vector<std::array<int, 2>> counts(std::max<std::size_t>(cohort.sites.size(), 1));
  for (int patient = 0; patient < cohort.patients(); ++patient) {
    ++counts[cohort.sites.empty() ? 0 : cohort.site_of[patient]][cohort.labels[patient]];
  }
  std::vector<TextRow> rows{{"site", "negative", "positive", "all"}};
  for (std::size_t site = 0; site < counts.size(); ++site) {
    const auto [negative, positive] = counts[site];
    rows.push_back({cohort.sites.empty() ? "(none)" : cohort.sites[site], fmt::to_string(negative),
                    fmt::to_string(positive), fmt::to_string(negative + positive)});
  }
  return align_columns(rows);
}

std::string features_text(const Cohort& cohort) {
  std::vector<TextRow> rows{{"feature", "missing", "least", "median", "greatest"}};
  for (std::size_t feature = 0; feature < cohort.features.size(); ++feature) {
    std::vector<double> values;
    for (std::size_t at = feature; at < cohort.values.size(); at += cohort.features.size()) {
      if (!std::isnan(cohort.values[at])) values.push_back(cohort.values[at]);
    }
    rows.push_back(
        {cohort.features[feature], fmt::to_string(cohort.labels.size() - values.size())});
    if (values.empty()) continue;
    std::ranges::sort(values);
    const double median = (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
    for (const double value : {values.front(), median, values.back()}) {
      rows.back().push_back(fmt::format("{:g}", value));
    }
  }
  return align_columns(rows);
}

/// Rows whose features, gaps included, are those of an earlier one.
std::size_t repeated_patients(const Cohort& cohort) {
  const std::string_view bytes(reinterpret_cast<const char*>(cohort.values.data()),
                               cohort.values.size() * sizeof(double));
  const std::size_t row = cohort.features.size() * sizeof(double);
  std::set<std::string_view> different;
  for (std::size_t at = 0; at < bytes.size(); at += row) different.insert(bytes.substr(at, row));
  return cohort.labels.size() - different.size();
}

}  // namespace

std::string cohort_text(const Cohort& cohort) {
  const auto missing = std::ranges::count_if(cohort.values, [](double x) { return std::isnan(x); });
  std::string text = align_columns(
      {{"patients", fmt::to_string(cohort.people)},
       {"rows", fmt::to_string(cohort.patients())},
       {"classes", fmt::format("2; positive is {}", cohort.classes[1])},
       {"features", fmt::to_string(cohort.features.size())},
       {"missing cells", fmt::format("{} of {}", missing, cohort.values.size())},
       {"duplicates",
        fmt::format("{} with the features of an earlier row", repeated_patients(cohort))},
       {"checksum", cohort.checksum()}},
      2);
  text += fmt::format("\n{}\n{}\n", sites_text(cohort), features_text(cohort));
  for (const std::string& note : cohort.notes.sentences) text += note + '\n';
  return text;
}

}  // namespace fedbench
