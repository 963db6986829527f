#pragma once

#include <string>
#include <variant>

#include "cli/commands.hpp"

namespace fedbench {

/// The answer to --help or --version.
struct PrintText {
  std::string text;
};

using Command =
    std::variant<PrintText, RunOptions, ShowOptions, ListOptions, VerifyOptions, PredictOptions,
                 BenchOptions, CompareOptions, RerunOptions, SlurmOptions, ScoreOptions>;

/// Throws InputError for bad usage.
Command parse_arguments(int count, const char* const* arguments);

}  // namespace fedbench
