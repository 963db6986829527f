#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include "cli/data/inspection.hpp"
#include "core/text_table.hpp"

namespace fedbench {
namespace {

/// The rows of each class in each of `groups`, less those that have none.
std::string class_counts_text(const Cohort& cohort, const char* heading,
                              const std::vector<std::string>& groups,
                              const std::function<std::size_t(int)>& group_of) {
  std::vector counts(groups.size(), std::vector<int>(cohort.classes.size() + 1));
  for (int patient = 0; patient < cohort.patients(); ++patient) {
    ++counts[group_of(patient)][cohort.labels[patient]];
    ++counts[group_of(patient)].back();
  }
  std::vector<TextRow> rows{cohort.classes.size() == 2 ? TextRow{"negative", "positive"}
                                                       : cohort.classes};
  rows[0].insert(rows[0].begin(), heading);
  rows[0].emplace_back("all");
  for (std::size_t group = 0; group < groups.size(); ++group) {
    if (counts[group].back() == 0) continue;
    rows.push_back({groups[group]});
    for (const int count : counts[group]) rows.back().push_back(fmt::to_string(count));
  }
  return align_columns(rows);
}

std::string sites_and_splits_text(const Cohort& cohort) {
  const bool has_sites = !cohort.sites.empty();
  std::string text =
      class_counts_text(cohort, "site", has_sites ? cohort.sites : TextRow{"(none)"},
                        [&](int patient) { return has_sites ? cohort.site_of[patient] : 0; });
  if (std::ranges::count(cohort.splits, Split::unspecified) == cohort.patients()) return text;
  return text + '\n' +
         class_counts_text(cohort, "split", {"train", "val", "test", "(none)"}, [&](int patient) {
           return static_cast<std::size_t>(cohort.splits[patient]);
         });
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
       {"classes", cohort.classes.size() == 2 ? fmt::format("2; positive is {}", cohort.classes[1])
                                              : fmt::to_string(cohort.classes.size())},
       {"features", fmt::to_string(cohort.features.size())},
       {"missing cells", fmt::format("{} of {}", missing, cohort.values.size())},
       {"duplicates",
        fmt::format("{} with the features of an earlier row", repeated_patients(cohort))},
       {"checksum", cohort.checksum()}},
      2);
  text += fmt::format("\n{}\n{}\n", sites_and_splits_text(cohort), features_text(cohort));
  for (const std::string& note : cohort.notes.sentences) text += note + '\n';
  return text;
}

}  // namespace fedbench
