// Two records side by side, as `compare` and `rerun` print them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "record/record.hpp"

namespace fedbench {

struct RecordFile {
  explicit RecordFile(const std::filesystem::path& path) : file(path), record(read_record(path)) {}

  std::filesystem::path file;
  Record record;
  std::string digest = record.digest();
};

struct Comparison {
  bool agrees = false;
  std::string text;  ///< Its last line is the verdict.
};

/// Without a tolerance, only equal digests agree.
Comparison compare_records(const RecordFile& first, const RecordFile& second,
                           std::optional<double> tolerance);

}  // namespace fedbench
