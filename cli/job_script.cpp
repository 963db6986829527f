#include "cli/job_script.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>

#include "core/error.hpp"

namespace fedbench {
namespace {

constexpr std::string_view kLauncherFunctions =
#include "launcher_functions.inc"
    ;
constexpr std::string_view kRequeueFunctions =
#include "requeue_functions.inc"
    ;

constexpr int kUsualWarningSeconds = 120;
/// How early sbatch's manual says that the warning may come.
constexpr int kWarningSlackSeconds = 60;

bool is_control(char byte) { return std::iscntrl(static_cast<unsigned char>(byte)) != 0; }

/// One word for bash, and always on one line, so that no text can begin a line that sbatch reads.
std::string shell_word(std::string_view text) {
  const bool plain = std::ranges::none_of(text, is_control);
  std::string word = plain ? "'" : "$'";
  for (const char byte : text) {
    if (plain && byte == '\'') {
      word += "'\\''";
    } else if (!plain && (is_control(byte) || byte == '\'' || byte == '\\')) {
      word += fmt::format("\\x{:02X}", static_cast<unsigned char>(byte));
    } else {
      word += byte;
    }
  }
  return word + '\'';
}

/// sbatch splits its lines itself. It knows quotes and backslashes, but no way to write a newline.
std::string quoted_directive(std::string_view option, std::string_view text) {
  if (std::ranges::any_of(text, is_control)) {
    throw InputError("{} has a control character, which sbatch cannot take", option);
  }
  std::string directive = fmt::format("{}=\"", option);
  for (const char byte : text) {
    if (byte == '"' || byte == '\\') directive += '\\';
    directive += byte;
  }
  return directive + '"';
}

/// Slurm rounds a limit up to whole minutes.
std::int64_t minutes_in(const std::string& time) {
  constexpr std::int64_t kMinute = 60;
  constexpr std::int64_t kHour = 60 * kMinute;
  constexpr std::int64_t kDay = 24 * kHour;
  struct Form {
    std::string_view separators;
    std::array<std::int64_t, 4> units;
  };
  constexpr std::array kForms{Form{"", {kMinute}},
                              Form{":", {kMinute, 1}},
                              Form{"::", {kHour, kMinute, 1}},
                              Form{"-", {kDay, kHour}},
                              Form{"-:", {kDay, kHour, kMinute}},
                              Form{"-::", {kDay, kHour, kMinute, 1}}};
  std::string separators;
  std::vector<std::string> numbers(1);
  for (const char byte : time) {
    if (std::isdigit(static_cast<unsigned char>(byte)) != 0) {
      numbers.back() += byte;
    } else {
      separators += byte;
      numbers.emplace_back();
    }
  }
  const auto* form = std::ranges::find(kForms, separators, &Form::separators);
  const auto fits = [](const std::string& number) { return !number.empty() && number.size() < 7; };
  if (form == kForms.end() || !std::ranges::all_of(numbers, fits)) {
    throw InputError("--time takes minutes, HOURS:MINUTES:SECONDS or DAYS-HOURS, not \"{}\"", time);
  }
  std::int64_t seconds = 0;
  for (std::size_t part = 0; part < numbers.size(); ++part) {
    seconds += std::stol(numbers[part]) * form->units.at(part);
  }
  if (seconds > 365 * kDay) throw InputError("--time {} is over a year", time);
  return (seconds + kMinute - 1) / kMinute;
}

std::int64_t warning_seconds_of(const SlurmOptions& options) {
  const std::int64_t limit = minutes_in(options.time) * 60;
  const std::int64_t warning = options.warning_seconds > 0
                                   ? options.warning_seconds
                                   : std::clamp<std::int64_t>(limit / 4, 1, kUsualWarningSeconds);
  if (limit <= warning + kWarningSlackSeconds) {
    throw InputError(
        "--time {} is {} seconds, which leaves none to work: the run is told to save {} seconds "
        "before the limit, and Slurm may tell it {} seconds early",
        options.time, limit, warning, kWarningSlackSeconds);
  }
  return warning;
}

/// The suite's name has been checked, and is the only text here that is not quoted or a number.
std::vector<std::string> directives(const SlurmOptions& options, std::int64_t warning_seconds,
                                    std::int64_t mebibytes) {
  std::vector<std::string> lines{fmt::format("--job-name=fedbench-{}", options.run.suite),
                                 fmt::format("--nodes={}", options.nodes),
                                 fmt::format("--ntasks-per-node={}", options.ranks_per_node)};
  if (options.gpus > 0) lines.push_back(fmt::format("--gpus-per-node={}", options.gpus));
  const int cpus = options.run.threads;
  lines.push_back(cpus > 0 ? fmt::format("--cpus-per-task={}", cpus) : "--exclusive");
  lines.push_back(mebibytes > 0 ? fmt::format("--mem={}M", mebibytes) : "--mem=0");
  if (!options.partition.empty())
    lines.push_back(quoted_directive("--partition", options.partition));
  if (!options.account.empty()) lines.push_back(quoted_directive("--account", options.account));
  lines.insert(lines.end(), {quoted_directive("--time", options.time),
                             fmt::format("--signal=B:USR1@{}", warning_seconds), "--requeue",
                             "--output=%x-%j.out", "--open-mode=append"});
  return lines;
}

/// The record, and then `run`'s other arguments. Each value shares a word with its option, so that
/// neither the launcher nor the program can take it for anything else.
std::vector<std::string> run_words(const RunOptions& run) {
  std::vector<std::string> words{
      run.out.empty()
          ? shell_word(fmt::format("results/{}-{}-", run.suite, run.preset)) + "\"$job.h5\""
          : shell_word(run.out.string()),
      shell_word(run.suite)};
  const auto add = [&words](std::string_view option, const std::string& value) {
    if (!value.empty()) words.push_back(fmt::format("{}={}", option, shell_word(value)));
  };
  add("--preset", run.preset);
  add("--config", run.config);
  for (const std::string& assignment : run.assignments) add("--set", assignment);
  add("--seed", run.seed.value_or(""));
  add("--data", run.data);
  add("--device", run.device);
  add("--threads", run.threads > 0 ? fmt::to_string(run.threads) : "");
  add("--scratch", run.scratch);
  add("--profile", run.profile);
  words.emplace_back(run.force && !run.out.empty() ? "\"$force_or_resume\"" : "--resume");
  return words;
}

/// A turn may end before it has begun to replace the old record, which the next must then not
/// resume.
std::string choose_force(const std::filesystem::path& record) {
  return fmt::format(R"(record={}
draft=$record.d/new.h5
marker=$record.until-$job
for file in "$record" "$draft"; do
  if ((restarts == 0)) && [[ $file -nt $marker ]]; then touch --reference="$file" -- "$marker"; fi
done
force_or_resume=--resume
if ((restarts == 0)) || [[ -e $marker && ! $record -nt $marker && ! $draft -nt $marker ]]; then
  force_or_resume=--force
fi
)",
                     shell_word(record.string()));
}

/// The first line of each file of functions is for ShellCheck.
std::string_view after_first_line(std::string_view text) {
  return text.substr(text.find('\n') + 1);
}

}  // namespace

std::string job_script(const SlurmOptions& options, const std::filesystem::path& program,
                       const std::filesystem::path& folder, std::int64_t mebibytes) {
  const std::int64_t warning_seconds = warning_seconds_of(options);
  const bool replaces = options.run.force && !options.run.out.empty();
  return fmt::format(R"(#!/bin/bash
#SBATCH {}
set -euo pipefail
warning_seconds={}
launcher={}
fedbench={}

{}
{}
cd {}
{}run_to_the_end "$all_ranks" {}
{})",
                     fmt::join(directives(options, warning_seconds, mebibytes), "\n#SBATCH "),
                     warning_seconds, shell_word(options.launcher), shell_word(program.string()),
                     after_first_line(kLauncherFunctions), after_first_line(kRequeueFunctions),
                     shell_word(folder.string()), replaces ? choose_force(options.run.out) : "",
                     fmt::join(run_words(options.run), " \\\n  "),
                     replaces ? "rm -f -- \"$marker\"\n" : "");
}

}  // namespace fedbench
