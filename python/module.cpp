// fedbench._core: one run on all the ranks, for fedbench/running.py.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <deque>

#include "cli/record_text.hpp"
#include "cli/run_command.hpp"
#include "datasets/data_kind.hpp"
#include "datasets/download/downloads.hpp"
#include "datasets/images/scan.hpp"
#include "models/model_file.hpp"
#include "mpi/launcher.hpp"
#include "python/array.hpp"
#include "python/strategy.hpp"
#include "record/build_info.hpp"
#include "runtime/signals.hpp"
#include "suites/imaging/model_settings.hpp"
#include "suites/reading_settings.hpp"

namespace fedbench::python {
namespace {

namespace py = pybind11;

RunOptions options_of(const py::dict& given) {
  const auto text = [&](const char* key) { return given[key].cast<std::string>(); };
  return {.suite = text("suite"),
          .preset = text("preset"),
          .config = text("config"),
          .assignments = given["assignments"].cast<std::vector<std::string>>(),
          .data = text("data"),
          .device = text("device"),
          .threads = given["threads"].cast<int>(),
          .scratch = text("scratch"),
          .out = text("out"),
          .force = given["force"].cast<bool>(),
          .resume = given["resume"].cast<bool>()};
}

std::deque<PythonMethod> registered(const py::dict& strategies) {
  std::deque<PythonMethod> methods;
  for (const auto& [name, hooks] : strategies)
    methods.emplace_back(name.cast<std::string>(), hooks);
  return methods;
}

/// The pixels a side that the suite would give a built-in model, or 0 for a table.
int input_size(const py::dict& given, const py::dict& strategies) {
  const auto methods = registered(strategies);  // The settings name them.
  const RunOptions options = options_of(given);
  const Settings settings = layered_settings(options);
  if (!settings.has("model.size"))
    throw InputError("the suite {} takes no model of yours", options.suite);
  const int size = settings.integer("model.size");
  if (options.data.empty()) {
    if (settings.has("data.synthetic") && settings.text("data.synthetic") == "patients") return 0;
    return size > 0 ? size : kSyntheticSize;
  }
  const ReadingOptions reading = read_reading_options(settings);
  const std::filesystem::path data = path_or_fetched(options.data);
  if (options.suite == "experiment" && guess_kind(data, reading) != DataKind::images) return 0;
  if (size > 0) return size;
  DatasetIndex dataset = list_images(data, reading, Labels::required);
  const std::vector<ImageFacts> first = examine_images(dataset, 0, 1, 1, scratch_path(options));
  if (!first.front().problem.empty())
    throw InputError("{}: {}", dataset.path_of(0), first.front().problem);
  return own_size(first.front().height, first.front().width);
}

/// A FILE whose text goes to a Python function, from any thread.
std::shared_ptr<std::FILE> file_to(const py::handle write) {
  const auto pass_on = [](void* function, const char* text, std::size_t size) {
    const py::gil_scoped_acquire locked;
    try {
      py::handle(static_cast<PyObject*>(function))(py::bytes(text, size));
    } catch (py::error_already_set& error) {
      error.discard_as_unraisable("fedbench's progress");
    }
    return static_cast<ssize_t>(size);
  };
  return {fopencookie(write.ptr(), "w", {.write = pass_on}), std::fclose};
}

/// The ranks, from their start to the end of one run.
class Session {
 public:
  Session() {
    static const MpiSession kUntilExit;
    const py::gil_scoped_release unlocked;
    const World& world = command_.emplace().world();
    if (const auto copies = world.size() == 1 ? find_separate_copies() : std::nullopt)
      throw InputError(copies->complaint);
  }

  void close() { command_.reset(); }
  int rank() { return command_.value().world().rank(); }
  std::string broadcast(std::string text) {
    return command_.value().world().broadcast_text(std::move(text));
  }

  /// Returns an exit code, a message, and the record's file. `progress` is a function, True for the
  /// terminal, or False.
  std::tuple<int, std::string, std::string> run(const py::dict& given, const py::dict& strategies,
                                                const py::object& progress) {
    RunCommand& command = command_.value();
    RunOptions options = options_of(given);
    const std::shared_ptr<std::FILE> passed_on =
        py::isinstance<py::bool_>(progress) ? nullptr : file_to(progress);
    options.progress = passed_on ? passed_on.get() : progress.cast<bool>() ? stderr : nullptr;
    const auto methods = registered(strategies);
    for (const auto& [name, hooks] : strategies) {
      options.strategy_sources[name.cast<std::string>()] =
          hooks.attr("fingerprint").cast<std::string>();
    }
    const py::gil_scoped_release unlocked;
    const StopSignals signals;
    RunRecord& record = command.runner().record();
    try {
      command.runner().execute(options);
      if (options.progress != nullptr && command.world().rank() == 0) {
        std::fputs(record_text(record.record(), record.written_file()).c_str(), options.progress);
        std::fflush(options.progress);
      }
      record.release();
      const bool goes_on = command.world().all_agree(!stop_requested());
      return {static_cast<int>(goes_on ? ExitCode::done : ExitCode::interrupted),
              "stopped by a signal as the run ended",
              command.world().broadcast_text(record.written_file())};
    } catch (const std::exception& error) {
      const Failure failure = failure_of(error);
      const std::string message = command.fail_quietly(failure);
      command.world()
          .barrier();  // Until rank 0 has closed the record, no rank may start a run on it.
      return {static_cast<int>(failure.code), message, record.file()};
    }
  }

 private:
  std::optional<RunCommand> command_;
};

}  // namespace
}  // namespace fedbench::python

PYBIND11_MODULE(_core, module) {  // NOLINT
  using namespace fedbench;
  using python::Session;
  using Unlocked = pybind11::call_guard<pybind11::gil_scoped_release>;
  pybind11::register_exception<InputError>(
      module, "Refusal", pybind11::module_::import("fedbench_report").attr("InputError"));
  module.attr("version") = std::string(build_info().version);
  module.attr("BAD_INPUT") = static_cast<int>(ExitCode::bad_input);
  module.attr("INTERRUPTED") = static_cast<int>(ExitCode::interrupted);
  module.def("input_size", python::input_size);
  module.def("check_model_file", [](const std::string& file) { read_model_file(file); });
  python::bind_array(module);
  python::bind_calls(module);
  pybind11::class_<Session>(module, "Session")
      .def(pybind11::init())
      .def("rank", &Session::rank)
      .def("broadcast", &Session::broadcast, Unlocked())
      .def("run", &Session::run)
      .def("close", &Session::close, Unlocked());
}
