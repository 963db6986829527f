// Everything that is known about one run, in memory. docs/record.md defines its file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "models/architectures.hpp"
#include "record/table.hpp"

namespace fedbench {

inline constexpr int kRecordFormatVersion = 1;

enum class RunStatus : std::uint8_t { running, interrupted, failed, complete, diverged, overflow };
std::string_view name_of(RunStatus status);
/// Whether the run went to its end.
inline bool is_finished(RunStatus status) { return status >= RunStatus::complete; }
/// Whether it did so with no trained model left that has scores.
inline bool lacks_scores(RunStatus status) { return status > RunStatus::complete; }

using Tables = std::map<std::string, Table, std::less<>>;

struct Record {
  // The suite fills these.
  std::string data;           ///< The data's path, or a description of the synthetic data.
  std::string data_checksum;  ///< A SHA-256 of its content.
  bool synthetic = false;
  /// Sentences that a reader of the results must see, such as a departure from the paper.
  std::vector<std::string> notes;
  /// Sentences on where release 0.1.0 read the data differently. They are not saved.
  std::vector<std::string> corrections;
  /// The tables that the digest covers, in any order of rows: `results["rounds"].append(row)`.
  Tables results{{"rounds", {}}, {"final", {}}};
  /// Times, traffic, hosts and whatever else may differ between two runs with equal results.
  /// "timing" has round, rank, phase, seconds and bytes.
  Tables measurements{{"timing", {}}};

  // `fedbench run` fills these, and the measurements "provenance" and "ranks".
  std::string suite;
  std::string preset;
  std::string config;  ///< Every setting, as TOML.
  RunStatus status = RunStatus::running;
  std::string error;  ///< Why a failed run failed.
  std::string device;
  std::int64_t ranks = 1;
  std::string started;  ///< UTC, ISO 8601.
  double wall_seconds = 0;

  /// A table of results or of measurements. Throws InputError if there is none of that name.
  [[nodiscard]] const Table& table(std::string_view name) const;
  /// A result table, or an empty one if the run has not made it yet.
  [[nodiscard]] const Table& result_so_far(std::string_view name) const;
  /// The SHA-256 of `results`, which name the final weights by their own hashes.
  [[nodiscard]] std::string digest() const;
};

/// One row of the result table "models": a set of final weights.
struct FinalModel {
  std::string method;  ///< The models of one method vote together.
  ModelSpec spec;      ///< Its `dropout` is not recorded.
  double vote = 1;     ///< This model's share of the method's mean probability.
  std::string sha256;  ///< The hash that WeightStore::put gave.
};

/// The column `variant` of a table of models. It is left out for the default, as in earlier
/// records.
Row variant_column(const ModelSpec& spec);
/// The model in a row that has the columns of "models".
ModelSpec spec_in(const Table& table, std::size_t row);
/// The first method added is the run's product, the one that `fedbench predict --run` uses.
void add_final_model(Record& record, const FinalModel& model);
/// The models of the first method. Throws InputError if the record has none.
std::vector<FinalModel> final_models(const Record& record);

/// Replaces the file in one step: at any moment it holds either the old record or the new one.
void write_record(const Record& record, const std::filesystem::path& file);
/// Throws InputError for a file that is missing, foreign, damaged or of a newer format.
Record read_record(const std::filesystem::path& file);

}  // namespace fedbench
