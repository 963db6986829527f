#include "cli/arguments.hpp"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "kernels/error.hpp"
#include "mpi/world.hpp"
#include "record/build_info.hpp"
#include "record/provenance.hpp"
#include "suites/nearest.hpp"

namespace fedbench {
namespace {

constexpr int kMostThreads = 4096;
constexpr int kMostPlannedRanks = 100'000;

/// An empty path is most often an unset shell variable, and must not pass for "not given".
CLI::Option* add_path(CLI::App& app, const std::string& name, std::filesystem::path& path,
                      const std::string& type, const std::string& help) {
  const auto store = [&path, name](const std::string& text) {
    if (text.empty()) throw CLI::ValidationError(name, "the path is empty");
    path = text;
  };
  return app.add_option_function<std::string>(name, store, help)->type_name(type);
}

CLI::Option* add_text(CLI::App& app, const std::string& name, std::string& text,
                      const std::string& type, const std::string& help) {
  return app.add_option(name, text, help)->type_name(type)->capture_default_str();
}

void add_device(CLI::App& app, std::string& device) {
  add_text(app, "--device", device, "NAME", "auto, cpu or cuda");
}

/// The subcommand's options become the `command` if it is the one given.
template <class Options>
CLI::App& add_command(CLI::App& app, Command& command, const Options& options,
                      const std::string& name, const std::string& help) {
  return *app.add_subcommand(name, help)->callback([&] { command = options; });
}

void declare_run(CLI::App& run, RunOptions& options) {
  add_text(run, "suite", options.suite, "", "The study; `fedbench list` names them")->required();
  add_text(run, "--preset", options.preset, "NAME", "smoke, small or paper");
  add_path(run, "--config", options.config, "FILE.toml", "Settings that override the preset");
  run.add_option("--set", options.assignments, "A setting that overrides both; may be repeated")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  add_path(run, "--data", options.data, "PATH", "The data; without it, synthetic data is made");
  run.add_option_function<std::string>(
         "--seed", [&options](const std::string& seed) { options.seed = seed; },
         "Short for --set seed=N")
      ->type_name("N");
  add_device(run, options.device);
  run.add_option("--threads", options.threads, "For each rank; by default its share of the cores")
      ->type_name("N")
      ->check(CLI::Range(1, kMostThreads).description(""));
  add_path(run, "--scratch", options.scratch, "DIR",
           "For what memory cannot hold; by default TMPDIR");
  CLI::Option* out = add_path(run, "--out", options.out, "FILE.h5",
                              "The record; by default a new name under results/");
  CLI::Option* force = run.add_flag("--force", options.force, "Replace the record if it exists");
  run.add_flag("--resume", options.resume, "Continue the record, or start it if there is none")
      ->excludes(force)
      ->needs(out);
  CLI::Option* dry_run = run.add_flag("--dry-run", options.dry_run,
                                      "Check the settings and data, print the plan, train nothing");
  run.add_option("--ranks", options.planned_ranks, "Plan a dry run for so many ranks")
      ->type_name("N")
      ->check(CLI::Range(1, kMostPlannedRanks).description(""))
      ->needs(dry_run);
  run.footer(
      "Examples:\n"
      "  fedbench run ensemble\n"
      "  mpirun -n 5 fedbench run ensemble --preset small --data chest_xray --set max_rounds=2");
}

void declare_show(CLI::App& show, ShowOptions& options) {
  add_path(show, "record", options.record, "", "FILE.h5, finished or not")->required();
  show.add_flag("--json", options.json, "The whole record as one JSON object");
  show.footer("Example:\n  fedbench show run.h5 --json | jq .tables.final");
}

void declare_predict(CLI::App& predict, PredictOptions& options) {
  add_path(predict, "path", options.images, "", "An image, or a data set of them")->required();
  CLI::Option* run = add_path(predict, "--run", options.run, "FILE.h5", "Use a run's final models");
  predict
      .add_option("--pick", options.picks, "Which of a strategies run's models; may be repeated")
      ->type_name("COLUMN=VALUE")
      ->allow_extra_args(false)
      ->needs(run);
  add_text(predict, "--model", options.model, "NAME", "Or one architecture")->excludes(run);
  add_path(predict, "--weights", options.weights, "FILE", "Its safetensors file")->excludes(run);
  predict.add_option("--size", options.size, "Its input size in pixels")
      ->type_name("N")
      ->capture_default_str()
      ->excludes(run);
  predict.add_option("--width", options.width, "Its width")
      ->type_name("X")
      ->capture_default_str()
      ->excludes(run);
  add_device(predict, options.device);
  predict.footer(
      "Examples:\n"
      "  fedbench predict --run run.h5 images/\n"
      "  fedbench predict --run run.h5 --pick method=fedprox --pick mu=0.1 images/\n"
      "  fedbench predict --model resnet50 --weights model.safetensors --size 224 image.png");
}

void declare_verify(CLI::App& verify, VerifyOptions& options) {
  add_device(verify, options.device);
  add_text(verify, "--precision", options.precision, "NAME",
           "fp32, tf32, bf16, or all that the device has");
  verify.footer("Example:\n  fedbench verify --device cuda --precision bf16");
}

std::string version_text() {
  const BuildInfo build = build_info();
  return fmt::format("fedbench {}\ncommit {}\n{}, {}; {}; HDF5 {}\n", build.version, build.commit,
                     build.compiler, build.type, World::library_version(), hdf5_version());
}

void check_command_name(const CLI::App& app, std::string_view typed) {
  std::vector<std::string_view> names;
  for (const CLI::App* command : app.get_subcommands({})) names.emplace_back(command->get_name());
  if (typed.starts_with('-') || std::ranges::find(names, typed) != names.end()) return;
  throw InputError(fmt::format("unknown command \"{}\": did you mean \"{}\"? See fedbench --help",
                               typed, nearest_name(typed, names)));
}

void check_predict(const PredictOptions& options) {
  if (options.run.empty() && (options.model.empty() || options.weights.empty())) {
    throw InputError("predict needs --run FILE.h5, or both --model and --weights");
  }
}

}  // namespace

Command parse_arguments(int count, const char* const* arguments) {
  const std::string_view first = count > 1 ? arguments[1] : "";
  if (first == "bench") return BenchOptions{{arguments + 2, arguments + count}};

  CLI::App app("A benchmark suite for federated learning in medicine, on CPUs and GPUs.",
               "fedbench");
  app.set_version_flag("--version", version_text, "Print the version and exit");
  app.require_subcommand(1);
  app.footer(
      "`fedbench COMMAND --help` describes a command.\n"
      "Exit codes: 0 done, 1 a check failed, 2 bad usage or input, 3 failure while running.");
  Command command;
  RunOptions run;
  ShowOptions show;
  PredictOptions predict;
  VerifyOptions verify;
  const ListOptions list;
  declare_run(add_command(app, command, run, "run", "Run a study, alone or under mpirun or srun"),
              run);
  declare_show(add_command(app, command, show, "show", "Print a record's result tables"), show);
  declare_predict(add_command(app, command, predict, "predict", "Classify images, as CSV"),
                  predict);
  declare_verify(
      add_command(app, command, verify, "verify", "Check every kernel against the reference"),
      verify);
  app.add_subcommand("bench", "Time kernels and training steps; takes Google Benchmark's flags");
  add_command(app, command, list, "list", "Name the suites, presets, models and devices");

  if (count < 2) throw InputError("a command is needed\n" + app.help());
  check_command_name(app, first);
  try {
    app.parse(count, arguments);
  } catch (const CLI::CallForHelp&) {
    return PrintText{app.help()};
  } catch (const CLI::CallForVersion& version) {
    return PrintText{version.what()};
  } catch (const CLI::ParseError& error) {
    const std::string name = first.starts_with('-') ? "" : fmt::format("{} ", first);
    throw InputError(fmt::format("{}\nSee fedbench {}--help", error.what(), name));
  }
  if (std::holds_alternative<PredictOptions>(command)) check_predict(predict);
  return command;
}

}  // namespace fedbench
