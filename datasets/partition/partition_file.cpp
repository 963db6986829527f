#include "datasets/partition/partition_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>
#include <utility>

#include "core/text.hpp"
#include "datasets/advice.hpp"
#include "datasets/names.hpp"
#include "datasets/patient_ids.hpp"
#include "datasets/tables/columns.hpp"

namespace fedbench {
namespace {

// In each list, an earlier name takes priority over a later one.
const std::initializer_list<std::string_view> kClientHeadings{
    "client", "clientid", "partition", "partitionid", "site", "hospital", "center", "centre"};
const std::initializer_list<std::string_view> kSampleHeadings{
    "sample", "image", "file", "filename", "path", "name", "row", "index", "id"};

struct ListedColumns {
  std::size_t sample = 0;
  std::size_t client = 1;
};

ListedColumns find_listed_columns(const Sheet& sheet) {
  const auto first_of = [](const std::vector<std::size_t>& found) {
    return found.empty() ? Column() : found.front();
  };
  Column client = first_of(sheet.find_all(kClientHeadings));
  Column sample = first_of(sheet.find_all(kSampleHeadings));
  if (!sample) sample = patient_column(sheet, {});
  if (sheet.names().size() == 2) {
    if (!sample) sample = client == 0U ? 1 : 0;
    if (!client) client = 1 - *sample;
  }
  if (!sample || !client) throw InputError("it needs the columns \"sample\" and \"client\"");
  return {*sample, *client};
}

/// One way to name samples in the file.
struct Naming {
  std::string_view description;
  std::string (*key_of_cell)(std::string_view);
  std::unordered_map<std::string, SampleIndices> samples;

  [[nodiscard]] const SampleIndices* find(std::string_view cell) const {
    const auto found = samples.find(key_of_cell(cell));
    return found == samples.end() ? nullptr : &found->second;
  }
};

/// The naming that knows the most cells. Under a heading such as "patient", they are patients' ids.
Naming choose_naming(const Sheet& sheet, std::size_t column, const DatasetIndex& dataset) {
  const auto as_written = [](std::string_view cell) { return std::string(cell); };
  const auto as_id = [](std::string_view cell) { return unpadded_id(canonical_value(cell)); };
  std::vector<Naming> namings{
      {"name", as_written}, {"number, from 0", as_id}, {"patient's id", as_id}};
  for (std::int32_t index = 0; index < std::ssize(dataset.samples); ++index) {
    const Sample& sample = dataset.samples[index];
    namings[0].samples[sample.name].push_back(index);
    namings[1].samples[std::to_string(index)].push_back(index);
    if (!sample.patient.empty()) namings[2].samples[as_id(sample.patient)].push_back(index);
  }
  if (patient_column(sheet, {}) == column) return std::move(namings[2]);
  return std::move(*std::ranges::max_element(namings, {}, [&](const Naming& naming) {
    return std::ranges::count_if(sheet.rows(), [&](const CsvRow& row) {
      return naming.find(Sheet::cell(row, column)) != nullptr;
    });
  }));
}

/// For each sample outside the test split, the row that lists it, or null.
std::vector<const CsvRow*> rows_of_samples(const Sheet& sheet, ListedColumns columns,
                                           const Naming& naming, const DatasetIndex& dataset) {
  std::vector<const CsvRow*> rows(dataset.samples.size());
  std::unordered_map<std::string_view, const CsvRow*> row_of_patient;
  BadCells bad(sheet);
  for (const CsvRow& row : sheet.rows()) {
    const std::string_view cell = Sheet::cell(row, columns.sample);
    const SampleIndices* samples = naming.find(cell);
    if (samples == nullptr) {
      bad.add(row, columns.sample, excerpt(cell) + " is not in the data");
      continue;
    }
    const std::string client = value_in(row, columns.client);
    for (const std::int32_t index : *samples) {
      const Sample& sample = dataset.samples[index];
      if (sample.split == Split::test) continue;
      const CsvRow* earlier = std::exchange(rows[index], &row);
      const CsvRow* patient = sample.patient.empty()
                                  ? &row
                                  : row_of_patient.try_emplace(sample.patient, &row).first->second;
      std::string problem;
      if (client.empty()) {
        problem = "has no client";
      } else if (earlier != nullptr) {
        problem = fmt::format("is on line {} too", earlier->line);
      } else if (value_in(*patient, columns.client) != client) {
        problem = fmt::format("is of a patient who has another client on line {}", patient->line);
      }
      if (problem.empty()) continue;
      bad.add(row, columns.sample, fmt::format("{} {}", excerpt(cell), problem));
      break;
    }
  }
  bad.refuse(fmt::format(
      "The {} are read by their {}. List each once, and a patient's at one client. The data has "
      "{}, and the first is named {}.",
      dataset.noun(), naming.description, dataset.samples.size(),
      excerpt(dataset.samples.at(0).name)));
  return rows;
}

PartitionOptions read_listed_clients(const Sheet& sheet, const DatasetIndex& dataset,
                                     ReadingNotes& notes) {
  const ListedColumns columns = find_listed_columns(sheet);
  const Naming naming = choose_naming(sheet, columns.sample, dataset);
  const std::vector<const CsvRow*> rows = rows_of_samples(sheet, columns, naming, dataset);

  // Numbers come first and by value, so that the file's client 10 is the run's client 10.
  std::map<std::pair<double, std::string>, SampleIndices> clients;
  int unlisted = 0;
  for (std::int32_t index = 0; index < std::ssize(rows); ++index) {
    if (rows[index] == nullptr) {
      unlisted += dataset.samples[index].split == Split::test ? 0 : 1;
      continue;
    }
    const std::string name = value_in(*rows[index], columns.client);
    clients[{parse_number(name).value_or(HUGE_VAL), name}].push_back(index);
  }
  if (clients.empty()) throw InputError("it lists only {} of the test split", dataset.noun());

  PartitionOptions options{.kind = PartitionKind::file,
                           .clients = static_cast<int>(clients.size()),
                           .client_of = SampleIndices(rows.size(), kNoClient)};
  for (const auto& [order, samples] : clients) {
    for (const std::int32_t index : samples) {
      options.client_of[index] = static_cast<std::int32_t>(options.client_names.size());
    }
    options.client_names.emplace_back(Sheet::cell(*rows[samples.front()], columns.client));
  }
  notes.add(fmt::format("partition_file lists {} by their {}. Its clients, from client 0: {}.",
                        dataset.noun(), naming.description, first_few(options.client_names, 20)));
  if (unlisted > 0) {
    notes.add(fmt::format("Not in partition_file, so no client trains on them: {} {}.", unlisted,
                          dataset.noun()));
  }
  return options;
}

}  // namespace

PartitionOptions parse_partition_file(std::string_view text, const DatasetIndex& dataset,
                                      ReadingNotes& notes) {
  const Sheet sheet(
      text, [](std::string_view name) { return is_one_of(bare_name(name), kClientHeadings); });
  return sheet.with_header([&] { return read_listed_clients(sheet, dataset, notes); });
}

}  // namespace fedbench
