#include <fmt/format.h>

#include <cstdio>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "cli/commands.hpp"
#include "core/error.hpp"
#include "kernels/devices/devices.hpp"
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

struct OpResult {
  std::string op;
  Precision precision;
  std::size_t cases;
  Verdict worst;
  std::map<std::string, std::string> failures;  ///< The messages, by case.
};

OpResult check_op(const std::string& op, const std::vector<const OpCase*>& cases, Stream& stream) {
  OpResult result{op, stream.options().precision, cases.size()};
  for (const OpCase* op_case : cases) {
    const Verdict verdict = check_case(*op_case, stream);
    result.worst = worse(result.worst, verdict);
    if (!verdict.passed()) result.failures[op_case->name] = verdict.failure;
  }
  return result;
}

/// A line for the op, and under it one for each case that failed.
void print_result(const OpResult& result) {
  fmt::print("{:<28} {:<9} {:>5} {:>11.1e} {:>9.1e}  {}\n", result.op, name_of(result.precision),
             result.cases, result.worst.error, result.worst.tolerance,
             result.failures.empty() ? "ok" : "FAILED");
  for (const auto& [name, failure] : result.failures) fmt::print("    {}: {}\n", name, failure);
  std::fflush(stdout);
}

nlohmann::ordered_json result_json(const OpResult& result) {
  return {{"op", result.op},
          {"precision", name_of(result.precision)},
          {"cases", result.cases},
          {"worst_error", result.worst.error},
          {"tolerance", result.worst.tolerance},
          {"failures", result.failures}};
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

  if (!options.json) {
    fmt::print("{} ({}; {}) against the double-precision reference\n", name_of(info.kind),
               info.model, chosen.reason);
    for (const auto& [op, name] : kernels) fmt::print("kernel.{} = {}\n", op, name);
    fmt::print("\n{:<28} precision cases worst error tolerance\n", "op");
  }
  std::size_t checked = 0;
  std::size_t failed = 0;
  nlohmann::ordered_json ops;
  for (const auto& stream : streams) {
    for (const auto& [op, cases] : cases_for(stream->options().precision, selected, with_large)) {
      const OpResult result = check_op(op, cases, *stream);
      checked += result.cases;
      failed += result.failures.size();
      options.json ? ops.push_back(result_json(result)) : print_result(result);
    }
  }
  if (checked == 0) throw InputError("no selected case suits that precision");
  if (options.json) {
    const nlohmann::ordered_json all{{"device", name_of(info.kind)},
                                     {"model", info.model},
                                     {"libraries", info.libraries},
                                     {"kernels", kernels},
                                     {"cases", checked},
                                     {"failed", failed},
                                     {"ops", ops}};
    fmt::print("{}\n", all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  }
  if (failed > 0) throw CheckFailed("{} of {} cases failed", failed, checked);
  if (!options.json) fmt::print("\nAll {} cases passed.\n", checked);
}

}  // namespace fedbench
