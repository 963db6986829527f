#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <optional>
#include <system_error>

#include "cli/arguments.hpp"
#include "cli/run_command.hpp"

namespace fedbench {
namespace {

struct Dispatch {
  std::optional<RunCommand>& run;

  void operator()(const PrintText& print) const { fmt::print("{}", print.text); }
  void operator()(const RunOptions& options) const { run.emplace().execute(options); }
  void operator()(const ShowOptions& options) const { show_command(options); }
  void operator()(const ListOptions& /*options*/) const { list_command(); }
  void operator()(const VerifyOptions& options) const { verify_command(options); }
  void operator()(const PredictOptions& options) const { predict_command(options); }
  void operator()(const BenchOptions& options) const { bench_command(options); }
};

ExitCode execute(int count, const char* const* arguments) {
  std::optional<RunCommand> run;
  try {
    std::visit(Dispatch{run}, parse_arguments(count, arguments));
    if (std::fflush(stdout) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot write the output");
    }
    return ExitCode::done;
  } catch (const std::exception& error) {
    const Failure failure = failure_of(error);
    // Every rank has refused the same arguments, and only MPI can tell which should say so.
    if (!run && count > 1 && std::string_view(arguments[1]) == "run") run.emplace();
    if (run) {
      run->fail(failure);
    } else {
      print_error(failure.message);
    }
    return failure.code;
  }
}

}  // namespace
}  // namespace fedbench

int main(int count, char** arguments) {
  return static_cast<int>(fedbench::execute(count, arguments));
}
