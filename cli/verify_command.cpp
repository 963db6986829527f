#include <fmt/format.h>

#include <cstdio>
#include <map>
#include <set>

#include "cli/commands.hpp"
#include "cli/failure.hpp"
#include "core/error.hpp"
#include "kernels/verify/verify.hpp"
#include "mpi/message.hpp"
#include "suites/micro/provenance_json.hpp"
#include "suites/micro/rank_device.hpp"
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

using Messages = std::map<std::string, std::string>;  ///< Of failures, by the case's name.

struct OpResult {
  std::string op;
  Precision precision;
  std::size_t cases;
  Verdict worst;
  std::map<std::string, std::map<int, std::string>> failures;  ///< By case, and then by rank.
};

/// Every rank checks every case, and rank 0 gets the result of all.
OpResult check_op(const World& world, const std::string& op,
                  const std::vector<const OpCase*>& cases, Stream& stream) {
  Verdict worst;
  Messages own;
  for (const OpCase* op_case : cases) {
    const Verdict verdict = check_case(*op_case, stream);
    worst = worse(worst, verdict);
    if (!verdict.passed()) own[op_case->name] = verdict.failure;
  }
  OpResult result{op, stream.options().precision, cases.size()};
  int rank = 0;
  for (const auto& [error, tolerance, messages] :
       gather_on_rank_0(world, std::tuple(worst.error, worst.tolerance, own))) {
    result.worst = worse(result.worst, {error, tolerance});
    for (const auto& [name, message] : messages) result.failures[name][rank] = message;
    ++rank;
  }
  return result;
}

/// Each failed case's message, from the lowest rank that it failed on.
Messages first_messages(const World& world, const OpResult& result) {
  Messages messages;
  for (const auto& [name, by_rank] : result.failures) {
    const auto& [rank, message] = *by_rank.begin();
    const std::string others =
        by_rank.size() > 1 ? fmt::format(" and {} more", by_rank.size() - 1) : "";
    messages[name] = world.size() == 1 ? message
                                       : fmt::format("rank {} on {}{}: {}", rank,
                                                     world.hosts()[rank], others, message);
  }
  return messages;
}

/// A line for the op, and under it one for each case that failed.
void print_result(const OpResult& result, const Messages& messages) {
  fmt::print("{:<28} {:<9} {:>5} {:>11.1e} {:>9.1e}  {}\n", result.op, name_of(result.precision),
             result.cases, result.worst.error, result.worst.tolerance,
             messages.empty() ? "ok" : "FAILED");
  for (const auto& [name, message] : messages) fmt::print("    {}: {}\n", name, message);
  std::fflush(stdout);
}

micro::Json result_json(const OpResult& result, const Messages& messages) {
  return {{"op", result.op},
          {"precision", name_of(result.precision)},
          {"cases", result.cases},
          {"worst_error", result.worst.error},
          {"tolerance", result.worst.tolerance},
          {"failures", messages}};
}

struct VerifyTotals {
  std::size_t checked = 0;
  std::size_t failed = 0;  ///< The cases that failed on any rank.
  std::map<int, std::size_t> failed_by_rank;

  void add(const OpResult& result) {
    checked += result.cases;
    failed += result.failures.size();
    for (const auto& [name, by_rank] : result.failures) {
      for (const auto& [rank, message] : by_rank) ++failed_by_rank[rank];
    }
  }
};

/// What the verdict covers, so that a GPU which no rank took is noticed. Empty for one rank.
std::string coverage_text(const micro::Json& provenance) {
  if (provenance["ranks"].size() == 1) return "";
  std::set<std::string> gpus;
  for (const micro::Json& gpu : provenance["gpus"]) gpus.insert(gpu["uuid"].get<std::string>());
  return fmt::format(" (ranks {}, hosts {}{})", provenance["ranks"].size(),
                     provenance["hosts"].size(),
                     gpus.empty() ? "" : fmt::format(", GPUs {}", gpus.size()));
}

void print_verdict(const VerifyTotals& totals, const micro::Json& provenance, bool json) {
  if (totals.failed == 0) {
    if (!json) fmt::print("\nAll {} cases passed{}.\n", totals.checked, coverage_text(provenance));
    return;
  }
  std::string text = fmt::format("{} of {} cases failed{}", totals.failed, totals.checked,
                                 coverage_text(provenance));
  for (const auto& [rank, failed] : totals.failed_by_rank) {
    text += fmt::format("\n  {} on {}", failed, micro::rank_name(provenance["ranks"][rank]));
  }
  print_error(text);
}

}  // namespace

bool verify_command(const VerifyOptions& options, const World& world) {
  const micro::Selection& selection = options.selection;
  const bool with_large = !selection.model.empty() || !selection.shape.empty();
  const std::vector<micro::PlacedCase> selected = micro::select_cases(selection, with_large);
  const KernelChoice kernels = micro::kernels_of(selection);
  const ChosenDevice chosen = micro::open_rank_device(world, options.device);
  const DeviceInfo& info = chosen.device->info();
  std::vector<std::unique_ptr<Stream>> streams;
  world.together([&] {
    for (const Precision precision : selection.precision == "all"
                                         ? info.precisions
                                         : std::vector{parse_precision(selection.precision)}) {
      streams.push_back(chosen.device->open_stream({.precision = precision, .kernels = kernels}));
    }
  });

  const bool prints_text = world.rank() == 0 && !options.json;
  if (prints_text) {
    fmt::print("{} ({}; {}) against the double-precision reference\n", name_of(info.kind),
               info.model, chosen.reason);
    for (const auto& [op, name] : kernels) fmt::print("kernel.{} = {}\n", op, name);
    fmt::print("\n{:<28} precision cases worst error tolerance\n", "op");
  }
  const GpuMonitor monitor(info);
  VerifyTotals totals;
  micro::Json ops;
  for (const auto& stream : streams) {
    for (const auto& [op, cases] : cases_for(stream->options().precision, selected, with_large)) {
      const OpResult result = check_op(world, op, cases, *stream);
      const Messages messages = first_messages(world, result);
      totals.add(result);
      ops.push_back(result_json(result, messages));
      if (prints_text) print_result(result, messages);
    }
  }
  if (totals.checked == 0) throw InputError("no selected case suits that precision");

  const micro::Json provenance = micro::provenance_json(world, info, monitor.readings());
  if (world.rank() == 0 && options.json) {
    micro::Json failed_ranks = micro::Json::array();
    for (const auto& [rank, failed] : totals.failed_by_rank) {
      failed_ranks.emplace_back(provenance["ranks"][rank])["failed"] = failed;
    }
    fmt::print("{}\n", micro::json_text({{"device", name_of(info.kind)},
                                         {"model", info.model},
                                         {"libraries", info.libraries},
                                         {"kernels", kernels},
                                         {"cases", totals.checked},
                                         {"failed", totals.failed},
                                         {"failed_ranks", failed_ranks},
                                         {"ops", ops},
                                         {"provenance", provenance}}));
  }
  // Only rank 0 knows of failures, so no launcher stops it before it has printed.
  if (world.rank() == 0) print_verdict(totals, provenance, options.json);
  world.barrier();
  return totals.failed == 0;
}

}  // namespace fedbench
