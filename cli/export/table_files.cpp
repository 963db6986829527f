#include "cli/export/csv_text.hpp"
#include "cli/export/export_files.hpp"

namespace fedbench {
namespace {

Table about_table(const Record& record, std::string_view digest) {
  Table table;
  const auto add = [&table](std::string_view key, std::string_view value) {
    table.append({{"key", key}, {"value", value}});
  };
  add("suite", record.suite);
  add("preset", record.preset);
  add("status", name_of(record.status));
  add("error", record.error);
  add("digest", digest);
  add("data", record.data);
  add("data_checksum", record.data_checksum);
  add("synthetic", record.synthetic ? "1" : "0");
  add("device", record.device);
  add("ranks", std::to_string(record.ranks));
  add("started", record.started);
  add("wall_seconds", std::to_string(record.wall_seconds));
  for (const std::string& note : record.notes) add("note", note);
  return table;
}

}  // namespace

std::vector<ExportFile> table_files(const Record& record, std::string_view digest) {
  std::vector<ExportFile> files{
      {"about.csv", [&record, digest] { return csv_text(about_table(record, digest)); }},
      {"config.toml", [&record] { return record.config; }}};
  for (const Tables* tables : {&record.results, &record.measurements}) {
    for (const auto& named : *tables) {
      if (named.second.rows() == 0) continue;
      files.push_back({named.first + ".csv", [&named] { return csv_text(named.second); }});
    }
  }
  return files;
}

}  // namespace fedbench
