#include "cli/program.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <optional>
#include <system_error>
#include <thread>

#include "cli/arguments.hpp"
#include "cli/run_command.hpp"
#include "cli/weak_scaling.hpp"
#include "mpi/launcher.hpp"
#include "runtime/signals.hpp"

namespace fedbench {
namespace {

/// Returns whether the command's check, if it has one, has passed.
struct Dispatch {
  std::optional<RunCommand>& run;

  bool operator()(const CompareOptions& options) const { return compare_command(options); }
  bool operator()(const RunOptions& options) const { return run.value().execute(options); }
  bool operator()(const RerunOptions& options) const { return rerun_command(options, run.value()); }
  bool operator()(const ScoreOptions& options) const {
    return score_command(options, run.value().world());
  }
  bool operator()(const VerifyOptions& options) const {
    return verify_command(options, run.value().world());
  }
  bool operator()(const BenchOptions& options) const {
    return bench_command(options, run.value().world());
  }
  bool operator()(const auto& options) const {
    perform(options);
    return true;
  }

  static void perform(const PrintText& print) { fmt::print("{}", print.text); }
  static void perform(const SlurmOptions& options) { slurm_command(options); }
  static void perform(const ShowOptions& options) { show_command(options); }
  static void perform(const ReportOptions& options) { report_command(options); }
  static void perform(const ExportOptions& options) { export_command(options); }
  static void perform(const FetchOptions& options) { fetch_command(options); }
  static void perform(const InspectOptions& options) { inspect_command(options); }
  static void perform(const ListOptions& options) { list_command(options); }
  static void perform(const PredictOptions& options) { predict_command(options); }
};

/// Says so, once, if the launcher started copies that do not know of each other.
bool is_a_separate_copy(const World& world) {
  const auto copies = world.size() == 1 ? find_separate_copies() : std::nullopt;
  if (!copies) return false;
  if (copies->is_first) {
    print_error(copies->complaint);
  } else {
    // A launcher may end all copies as soon as one fails.
    std::this_thread::sleep_for(std::chrono::seconds(2));
  }
  return true;
}

ExitCode execute(int count, const char* const* arguments) {
  std::optional<RunCommand> run;
  guard_standard_streams();
  try {
    Command command = parse_arguments(count, arguments);
    auto* study = std::get_if<RunOptions>(&command);
    // Before MPI, which can take seconds to start.
    if (study != nullptr ? !study->dry_run : std::holds_alternative<RerunOptions>(command)) {
      catch_stop_signals();
    }
    const bool has_ranks = std::holds_alternative<RunOptions>(command) ||
                           std::holds_alternative<BenchOptions>(command) ||
                           std::holds_alternative<RerunOptions>(command) ||
                           std::holds_alternative<ScoreOptions>(command);
    if (has_ranks && is_a_separate_copy(run.emplace().world())) return ExitCode::bad_input;
    // Separate copies of `verify` each give a true verdict of their own, so they go on.
    if (std::holds_alternative<VerifyOptions>(command)) is_a_separate_copy(run.emplace().world());
    if (study != nullptr) resolve_weak_scaling(*study, run.value().world());
    const bool agrees = std::visit(Dispatch{run}, command);
    if (std::fflush(stdout) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot write the output");
    }
    return agrees ? ExitCode::done : ExitCode::check_failed;
  } catch (const std::exception& error) {
    const Failure failure = failure_of(error);
    // Every rank has refused the same arguments, and only MPI can tell which should say so.
    const std::string_view name = count > 1 ? arguments[1] : "";
    if (!run && (name == "run" || name == "rerun" || name == "score" || name == "bench" ||
                 name == "verify"))
      run.emplace();
    if (run) {
      run->fail(failure);
    } else {
      print_error(failure.message);
    }
    return failure.code;
  }
}

}  // namespace

int main(int count, const char* const* arguments) {
  return static_cast<int>(execute(count, arguments));
}

}  // namespace fedbench
