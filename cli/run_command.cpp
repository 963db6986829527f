#include "cli/run_command.hpp"

#include <fmt/format.h>

#include <cstdio>

#include "cli/export/commands.hpp"
#include "cli/record_text.hpp"

namespace fedbench {

bool RunCommand::execute(const RunOptions& options) {
  if (!options.report.empty() && !options.force && !options.resume) {
    world_.together([&] { require_no_report(options.report); });
  }
  runner_.execute(options);
  if (options.dry_run) return true;
  const Record& record = runner_.record().record();
  if (world_.rank() == 0) fmt::print("{}", record_text(record, runner_.record().written_file()));
  // No rank leaves while rank 0 may still fail: not every MPI can abort one that is finalising.
  world_.barrier();
  if (world_.rank() == 0 && !options.report.empty()) {
    try {
      write_report_folder(record, runner_.record().written_file(), options.report);
    } catch (const std::exception& error) {
      print_error(fmt::format("the record is whole, but --report failed: {}", error.what()));
      return false;
    }
  }
  // Only rank 0 ends with the verdict, so that no launcher stops it before it has printed.
  return !lacks_scores(record.status);
}

void RunCommand::close_record(const Failure& failure) {
  try {
    if (failure.code != ExitCode::interrupted)
      runner_.record().fail(failure.message, failure.code == ExitCode::bad_input);
  } catch (const std::exception&) {
    std::fputs("The record could not be marked as failed.\n", stderr);
  }
  runner_.record().release();
}

std::string RunCommand::fail_quietly(const Failure& failure) {
  const Failure named{failure.code, fmt::format("rank {}: {}", world_.rank(), failure.message)};
  if (!channel_.all_ranks_fail()) {
    channel_.wait_for_turn();
    print_error(named.message);
    close_record(named);
    World::abort(static_cast<int>(failure.code));
  }
  // A signal, or bad input that every rank refuses, is no one rank's fault.
  const bool anonymous = world_.size() == 1 || failure.code == ExitCode::bad_input ||
                         failure.code == ExitCode::interrupted;
  if (world_.rank() == 0) close_record(anonymous ? failure : named);
  return anonymous ? failure.message : named.message;
}

void RunCommand::fail(const Failure& failure) {
  std::string message = fail_quietly(failure);
  if (failure.code == ExitCode::interrupted)
    message += ": go on with --resume --out " + runner_.record().file().string();
  if (world_.rank() == 0) print_error(message);
}

}  // namespace fedbench
