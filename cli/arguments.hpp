#pragma once

#include <string>
#include <variant>

#include "cli/commands.hpp"
#include "cli/data/commands.hpp"
#include "cli/export/commands.hpp"

namespace fedbench {

/// The answer to --help or --version.
struct PrintText {
  std::string text;
};

using Command =
    std::variant<PrintText, RunOptions, ShowOptions, ListOptions, VerifyOptions, PredictOptions,
                 BenchOptions, CompareOptions, RerunOptions, SlurmOptions, ScoreOptions,
                 ReportOptions, ExportOptions, FetchOptions, InspectOptions>;

/// Throws InputError for bad usage.
Command parse_arguments(int count, const char* const* arguments);

}  // namespace fedbench
