#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "cli/commands.hpp"
#include "cli/figures.hpp"
#include "cli/record_text.hpp"
#include "core/settings.hpp"
#include "core/terminal_text.hpp"
#include "record/record_claim.hpp"

namespace fedbench {
namespace {

using Json = nlohmann::ordered_json;

/// NaN becomes null. A file name may not be UTF-8, and its bad bytes become U+FFFD.
std::string dumped(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json config_json(const Settings& settings) {
  Json config = Json::object();
  for (const auto& [key, entry] : settings.entries()) {
    Json values = Json::array();
    for (const Settings::Scalar& value : entry.values) {
      std::visit([&values](const auto& held) { values.push_back(held); }, value);
    }
    std::string path = "/" + key;
    std::ranges::replace(path, '.', '/');
    config[Json::json_pointer(path)] = entry.is_list ? values : values.front();
  }
  return config;
}

Json figures_json(const Record& record) {
  const std::optional<Figures> figures = figures_of(record);
  if (!figures) return nullptr;
  return {{"samples_per_second", figures->samples_per_second},
          {"client_updates_per_second", figures->client_updates_per_second},
          {"flops_per_second", figures->flops_per_second},
          {"load_imbalance", figures->load_imbalance},
          {"peak_memory_bytes", figures->peak_memory_bytes},
          {"peak_device_bytes", figures->peak_device_bytes},
          {"target_accuracy", figures->target_accuracy},
          {"seconds_to_target", figures->seconds_to_target}};
}

/// A row at a time, since a whole table would take many times its size as a JSON tree.
void print_rows(const Table& table) {
  for (std::size_t row = 0; row < table.rows(); ++row) {
    Json cells = Json::object();
    for (const Column& column : table.columns()) {
      std::visit([&](const auto& values) { cells[column.name] = values[row]; }, column.values);
    }
    fmt::print("{}\n{}", row == 0 ? "" : ",", dumped(cells));
  }
}

void print_json(const Record& record, bool with_tables) {
  std::string head = dumped({{"format_version", kRecordFormatVersion},
                             {"suite", record.suite},
                             {"preset", record.preset},
                             {"status", name_of(record.status)},
                             {"error", record.error},
                             {"digest", record.digest()},
                             {"data", record.data},
                             {"data_checksum", record.data_checksum},
                             {"synthetic", record.synthetic},
                             {"device", record.device},
                             {"ranks", record.ranks},
                             {"started", record.started},
                             {"wall_seconds", record.wall_seconds},
                             {"figures", figures_json(record)},
                             {"notes", record.notes},
                             {"config", config_json(Settings(record.config))}});
  if (!with_tables) return fmt::print("{}\n", head);
  head.pop_back();  // The closing brace.
  fmt::print("{},\"tables\":{{", head);
  const char* separator = "";
  for (const Tables* tables : {&record.results, &record.measurements}) {
    for (const auto& [name, table] : *tables) {
      fmt::print("{}\n{}:[", std::exchange(separator, ","), dumped(name));
      print_rows(table);
      fmt::print("]");
    }
  }
  fmt::print("}}}}\n");
}

}  // namespace

void show_command(const ShowOptions& options) {
  if (const auto draft = draft_of(options.record); has_content(draft)) {
    fmt::print(stderr, "A run that is to replace this record is in {}.\n",
               printable(draft.string()));
  }
  const Record record = read_record(options.record);
  if (options.json) {
    print_json(record, !options.no_tables);
  } else {
    fmt::print("{}", record_text(record, options.record));
  }
}

}  // namespace fedbench
