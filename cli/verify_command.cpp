#include <fmt/format.h>

#include <cstdio>
#include <map>
#include <set>

#include "cli/commands.hpp"
#include "kernels/devices/devices.hpp"
#include "kernels/error.hpp"
#include "kernels/verify/verify.hpp"
#include "suites/micro/selection.hpp"

namespace fedbench {
namespace {

using CasesByOp = std::map<std::string, std::vector<const OpCase*>>;

/// The large cases are left out, unless the selection is of a model or a shape.
CasesByOp cases_for(Precision precision, const std::vector<micro::PlacedCase>& selected,
                    bool with_large) {
  CasesByOp cases;
  std::set<std::string> seen;
  for (const auto& [origin, op_case] : selected) {
    if ((op_case.tier == Tier::benchmark && !with_large) || !op_case.suits(precision)) continue;
    if (seen.insert(op_case.name).second) cases[op_case.op()].push_back(&op_case);
  }
  return cases;
}

struct Tally {
  std::size_t cases = 0;
  std::size_t failures = 0;
};

/// Prints a line for the op, and under it one for each case that fails.
void check_op(const std::string& op, const std::vector<const OpCase*>& cases, Stream& stream,
              Tally& tally) {
  Verdict worst;
  std::string failures;
  for (const OpCase* op_case : cases) {
    const Verdict verdict = check_case(*op_case, stream);
    worst = worse(worst, verdict);
    if (verdict.passed()) continue;
    failures += fmt::format("    {}: {}\n", op_case->name, verdict.failure);
    ++tally.failures;
  }
  tally.cases += cases.size();
  fmt::print("{:<28} {:<9} {:>5} {:>11.1e} {:>9.1e}  {}\n{}", op,
             name_of(stream.options().precision), cases.size(), worst.error, worst.tolerance,
             failures.empty() ? "ok" : "FAILED", failures);
  std::fflush(stdout);
}

}  // namespace

void verify_command(const VerifyOptions& options) {
  const micro::Selection& selection = options.selection;
  const bool with_large = !selection.model.empty() || !selection.shape.empty();
  const std::vector<micro::PlacedCase> selected = micro::select_cases(selection, with_large);
  const KernelChoice kernels = micro::kernels_of(selection);
  const ChosenDevice chosen = choose_device(options.device);
  const DeviceInfo& info = chosen.device->info();
  std::vector<std::unique_ptr<Stream>> streams;
  for (const Precision precision : selection.precision == "all"
                                       ? info.precisions
                                       : std::vector{parse_precision(selection.precision)}) {
    streams.push_back(chosen.device->open_stream({.precision = precision, .kernels = kernels}));
  }

  fmt::print("{} ({}; {}) against the double-precision reference\n", name_of(info.kind), info.model,
             chosen.reason);
  for (const auto& [op, name] : kernels) fmt::print("kernel.{} = {}\n", op, name);
  fmt::print("\n{:<28} precision cases worst error tolerance\n", "op");
  Tally tally;
  for (const auto& stream : streams) {
    for (const auto& [op, cases] : cases_for(stream->options().precision, selected, with_large)) {
      check_op(op, cases, *stream, tally);
    }
  }
  if (tally.cases == 0) throw InputError("no selected case suits that precision");
  if (tally.failures > 0) {
    throw CheckFailed(fmt::format("{} of {} cases failed", tally.failures, tally.cases));
  }
  fmt::print("\nAll {} cases passed.\n", tally.cases);
}

}  // namespace fedbench
