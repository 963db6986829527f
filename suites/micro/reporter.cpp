#include "suites/micro/reporter.hpp"

#include <fmt/format.h>

#include <cmath>
#include <sstream>
#include <utility>

#include "record/build_info.hpp"

namespace fedbench::micro {
namespace {

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
using CsvReporter = benchmark::CSVReporter;
#pragma GCC diagnostic pop

template <class Format>
bool writes(benchmark::BenchmarkReporter& reporter) {
  return dynamic_cast<Format*>(&reporter) != nullptr;
}

void replace_first(std::string& text, std::string_view old, std::string_view with) {
  const std::size_t at = text.find(old);
  if (at != std::string::npos) text.replace(at, old.size(), with);
}

/// Google Benchmark reports how its own library was built, and Debian's lacks NDEBUG. None of its
/// code is inside our timed regions, so the build that matters is fedbench's.
std::string with_our_build_type(std::string context) {
  if (build_info().type == std::string_view("Debug")) return context;
  replace_first(context, "***WARNING*** Library was built as DEBUG. Timings may be affected.\n",
                "");
  replace_first(context, R"("library_build_type": "debug")", R"("library_build_type": "release")");
  return context;
}

}  // namespace

std::unique_ptr<benchmark::BenchmarkReporter> file_reporter(const std::string& format) {
  if (format == "console")
    return std::make_unique<benchmark::ConsoleReporter>(benchmark::ConsoleReporter::OO_None);
  if (format == "csv") return std::make_unique<CsvReporter>();
  return std::make_unique<benchmark::JSONReporter>();
}

Reporter::Reporter(BenchmarkReporter& inner, std::span<const Entry> entries, Ending ending)
    : inner_(inner), ending_(std::move(ending)) {
  for (const Entry& entry : entries) entries_[entry.name] = &entry;
}

bool Reporter::ReportContext(const Context& context) {
  std::ostringstream output;
  std::ostringstream errors;
  inner_.SetOutputStream(&output);
  inner_.SetErrorStream(&errors);
  const bool goes_on = inner_.ReportContext(context);
  inner_.SetOutputStream(&GetOutputStream());
  inner_.SetErrorStream(&GetErrorStream());
  GetErrorStream() << with_our_build_type(errors.str());
  GetOutputStream() << with_our_build_type(output.str());
  return goes_on;
}

void Reporter::ReportRuns(const std::vector<Run>& runs) {
  std::vector<Run> passed_on;
  for (Run run : runs) {
    // Our times are "manual" to Google Benchmark, since they are a GPU's or the slowest rank's.
    // Filters and scripts expect kNameEnding.
    run.run_name.time_type = kNameEnding + 1;
    // A benchmark that failed has no counters. Its error flag has changed between versions.
    const bool timed = !run.counters.empty();
    if (timed && (run.run_type == Run::RT_Iteration || run.aggregate_name == "median")) {
      times_[run.run_name.str()] =
          run.GetAdjustedRealTime() / benchmark::GetTimeUnitMultiplier(run.time_unit);
    }
    const std::optional<CollectiveRow>& row = entries_.at(run.run_name.function_name)->row;
    if (timed && row && writes<benchmark::ConsoleReporter>(inner_)) {
      print_collective(run, *row);
      continue;
    }
    if (writes<CsvReporter>(inner_)) {
      // A reporter takes its columns from the first row, and aborts at a counter that is new.
      for (const char* name :
           {"flops_per_second", "roofline_percent", "working_set_bytes", "algbw", "busbw"}) {
        run.counters.try_emplace(name, std::nan(""));
      }
    }
    open_table_.clear();
    passed_on.push_back(std::move(run));
  }
  if (!passed_on.empty()) inner_.ReportRuns(passed_on);
}

void Reporter::print_collective(const Run& run, const CollectiveRow& row) {
  constexpr const char* kColumns =
      "{}{:>11}  {:>12}  {:>8}  {:>6}  {:>6}  {:>10}  {:>8}  {:>8}{}\n";
  if (run.aggregate_name == "cv") return;  // A ratio fits none of the columns' units.
  std::ostream& out = GetOutputStream();
  if (std::exchange(open_table_, row.table) != row.table) {
    out << fmt::format("#\n# {}\n", row.table)
        << fmt::format(kColumns, '#', "size", "count", "type", "redop", "root", "time", "algbw",
                       "busbw", "")
        << fmt::format(kColumns, '#', "(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)",
                       "");
  }
  const auto rate = [&run](const char* name) {
    return fmt::format("{:.4f}", run.counters.at(name).value);
  };
  out << fmt::format(kColumns, ' ', row.bytes, row.count, row.type, row.reduction, row.root,
                     fmt::format("{:.2f}", run.GetAdjustedRealTime()), rate("algbw"), rate("busbw"),
                     run.aggregate_name.empty() ? "" : "  " + run.aggregate_name);
}

void Reporter::Finalize() {
  const Json ending = ending_(times_);
  if (!writes<benchmark::JSONReporter>(inner_)) return inner_.Finalize();
  std::ostringstream closing;
  inner_.SetOutputStream(&closing);
  inner_.Finalize();
  inner_.SetOutputStream(&GetOutputStream());
  std::string text = closing.str();
  text.resize(text.rfind(']') + 1);
  for (const auto& [key, value] : ending.items()) {
    text += fmt::format(",\n  \"{}\": {}", key, json_text(value));
  }
  GetOutputStream() << text << "\n}\n";
}

}  // namespace fedbench::micro
