#include "cli/arguments.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "cli/version.hpp"
#include "core/error.hpp"
#include "core/nearest.hpp"
#include "core/text.hpp"

namespace fedbench {
namespace {

constexpr int kMaxThreads = 4096;
constexpr int kMaxGpus = 64;
constexpr int kMaxWarningSeconds = 65'535;  // sbatch's own limit.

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
void add_command(CLI::App& app, Command& command, void (*declare)(CLI::App&, Options&),
                 const std::string& name, const std::string& help) {
  const auto options = std::make_shared<Options>();
  CLI::App* subcommand = app.add_subcommand(name, help);
  declare(*subcommand, *options);
  subcommand->callback([&command, options] { command = *options; });
}

CLI::Option* add_count(CLI::App& app, const std::string& name, int& count, int least, int most,
                       const std::string& help) {
  return app.add_option(name, count, help)
      ->type_name("N")
      ->check(CLI::Range(least, most).description(""));
}

CLI::Option* add_repeated(CLI::App& app, const std::string& name, std::vector<std::string>& values,
                          const std::string& type, const std::string& help) {
  return app.add_option(name, values, help + "; may be repeated")
      ->type_name(type)
      ->allow_extra_args(false);
}

CLI::Option* add_picks(CLI::App& app, std::vector<std::string>& picks) {
  return add_repeated(app, "--pick", picks, "COLUMN=VALUE",
                      "Which of a run's models, such as method=fedprox");
}

void add_tolerance(CLI::App& app, std::optional<double>& tolerance) {
  const auto store = [&tolerance](const std::string& text) {
    const double value = parse_number(text).value_or(-1);
    if (value < 0) {
      throw CLI::ValidationError("--tolerance", "it must be a number of 0 or more, such as 0.01");
    }
    tolerance = value;
  };
  app.add_option_function<std::string>("--tolerance", store,
                                       "Accept scores this close, as of a CPU and a GPU")
      ->type_name("X");
}

/// What is run.
void add_study(CLI::App& app, RunOptions& options) {
  add_text(app, "suite", options.suite, "", "The study; `fedbench list` names them")->required();
  add_text(app, "--preset", options.preset, "NAME",
           "One that `list` names; by default small or full with --data, else smoke");
  add_path(app, "--config", options.config, "FILE.toml", "Settings that override the preset");
  add_repeated(app, "--set", options.assignments, "KEY=VALUE", "A setting that overrides both");
  add_path(app, "--data", options.data, "PATH|NAME",
           "Yours, or fetched; without it, synthetic data is made");
  app.add_option_function<std::string>(
         "--seed", [&options](const std::string& seed) { options.seed = seed; },
         "Short for --set seed=N")
      ->type_name("N");
}

/// Where it runs, and where its record goes. Returns --out.
CLI::Option* add_place(CLI::App& app, RunOptions& options, const std::string& about_out) {
  add_device(app, options.device);
  add_count(app, "--threads", options.threads, 1, kMaxThreads,
            "For each rank; by default its share of the cores");
  add_path(app, "--scratch", options.scratch, "DIR",
           "For what memory cannot hold; by default TMPDIR");
  CLI::Option* out = add_path(app, "--out", options.out, "FILE.h5", about_out);
  CLI::Option* force = app.add_flag("--force", options.force, "Replace the record if it exists");
  app.add_flag("--resume", options.resume, "Continue the record, or start it if there is none")
      ->excludes(force)
      ->needs(out);
  return out;
}

/// Returns --profile.
CLI::Option* add_measuring(CLI::App& app, RunOptions& options) {
  app.add_flag("--weak", options.weak, "Multiply the work by the ranks, for weak scaling");
  return add_path(app, "--profile", options.profile, "FILE.json",
                  "Write a trace for Perfetto or Chrome, and print the costliest ops");
}

void declare_run(CLI::App& run, RunOptions& options) {
  add_study(run, options);
  add_place(run, options, "The record; by default a new name under results/");
  CLI::Option* profile = add_measuring(run, options);
  CLI::Option* dry_run = run.add_flag("--dry-run", options.dry_run,
                                      "Check the settings and data, print the plan, train nothing");
  add_count(run, "--ranks", options.planned_ranks, 1, kMaxPlannedRanks,
            "Plan a dry run for so many ranks")
      ->needs(dry_run);
  profile->excludes(dry_run);
  add_path(run, "--report", options.report, "DIR",
           "End with a page, its figures and an experiment's table")
      ->excludes(dry_run);
  run.footer(
      "Examples:\n"
      "  fedbench run experiment --data pneumoniamnist --set model.name=lenet --report paper\n"
      "  fedbench run ensemble\n"
      "  mpirun -n 5 fedbench run ensemble --preset small --data chest_xray --set max_rounds=2\n"
      "  fedbench run ensemble --preset small --data chest_xray --dry-run --ranks 20\n"
      "  fedbench run ensemble --out run.h5 --resume");
}

void declare_compare(CLI::App& compare, CompareOptions& options) {
  add_path(compare, "a", options.first, "", "A record")->required();
  add_path(compare, "b", options.second, "", "Another")->required();
  add_tolerance(compare, options.tolerance);
  compare.footer(
      "Examples:\n"
      "  fedbench compare one-rank.h5 five-ranks.h5\n"
      "  fedbench compare cpu.h5 gpu.h5 --tolerance 0.02");
}

void declare_rerun(CLI::App& rerun, RerunOptions& options) {
  add_path(rerun, "record", options.record, "", "FILE.h5, the run to repeat")->required();
  add_path(rerun, "--data", options.run.data, "PATH", "Where its data is now");
  add_repeated(rerun, "--set", options.run.assignments, "KEY=VALUE",
               "A setting to change, such as a moved file's");
  add_place(rerun, options.run, "The new record")->required();
  rerun.get_option("--device")->description("auto, cpu or cuda; by default the record's");
  add_tolerance(rerun, options.tolerance);
  rerun.footer(
      "Example:\n  mpirun -n 5 fedbench rerun run.h5 --out again.h5 --data /mnt/chest_xray");
}

void declare_slurm(CLI::App& slurm, SlurmOptions& options) {
  add_study(slurm, options.run);
  add_place(slurm, options.run, "The record; by default named after the job, under results/");
  add_measuring(slurm, options.run);
  slurm.get_option("--threads")->description("CPUs for each rank; by default 4 with GPUs, or all");
  add_count(slurm, "--nodes", options.nodes, 1, kMaxPlannedRanks, "Nodes to ask for")
      ->capture_default_str();
  add_count(slurm, "--gpus", options.gpus, 0, kMaxGpus, "GPUs on each node")->capture_default_str();
  add_count(slurm, "--ranks-per-node", options.ranks_per_node, 1, kMaxThreads,
            "By default one for each GPU, or one");
  add_text(slurm, "--partition", options.partition, "NAME", "Slurm's partition");
  add_text(slurm, "--account", options.account, "NAME", "Slurm's account");
  add_text(slurm, "--time", options.time, "LIMIT", "Of each turn in the queue, as sbatch takes it");
  add_count(slurm, "--warning-seconds", options.warning_seconds, 1, kMaxWarningSeconds,
            "Save this long before the limit; by default 120, or a quarter of a short limit");
  add_text(slurm, "--launcher", options.launcher, "NAME", "srun or mpirun")
      ->check(CLI::IsMember({"srun", "mpirun"}).description(""));
  slurm.add_flag("--no-dry-run", options.no_dry_run,
                 "Do not check the run here, as when only the job's nodes see the data");
  slurm.footer(
      "Example:\n"
      "  fedbench slurm ensemble --preset small --data chest_xray --gpus 4 --time 4:00:00 > "
      "job.sh\n"
      "  sbatch job.sh");
}

/// --baseline and its --tolerance. Returns the first.
CLI::Option* add_baseline(CLI::App& app, std::filesystem::path& file, double& tolerance) {
  CLI::Option* baseline = add_path(app, "--baseline", file, "FILE.json",
                                   "An earlier run's JSON; falling short of it is exit code 1");
  const auto store = [&tolerance](const std::string& text) {
    tolerance = parse_number(text).value_or(-1);
    if (tolerance < 0 || tolerance >= 1) {
      throw CLI::ValidationError("--tolerance", "it must be from 0 to below 1: 0.1 is 10%");
    }
  };
  app.add_option_function<std::string>("--tolerance", store, "How far short; 0.1 by default")
      ->type_name("X")
      ->needs(baseline);
  return baseline;
}

void declare_score(CLI::App& score, ScoreOptions& options) {
  add_baseline(score, options.baseline, options.tolerance);
  score.add_flag("--json", options.json, "Everything as one JSON object");
  add_repeated(score, "--set", options.assignments, "kernel.OP=NAME", "Score a variant of an op");
  add_device(score, options.device);
  add_count(score, "--threads", options.threads, 1, kMaxThreads,
            "For each CPU rank; by default its share of the cores");
  score.footer(
      "Examples:\n"
      "  mpirun -n 4 fedbench score --json > accepted.json\n"
      "  mpirun -n 4 fedbench score --baseline accepted.json");
}

void declare_show(CLI::App& show, ShowOptions& options) {
  add_path(show, "record", options.record, "", "FILE.h5, finished or not")->required();
  CLI::Option* json = show.add_flag("--json", options.json, "The whole record as one JSON object");
  show.add_flag("--no-tables", options.no_tables, "Only its figures, notes and settings")
      ->needs(json);
  show.footer("Example:\n  fedbench show run.h5 --json | jq .tables.final");
}

void declare_report(CLI::App& report, ReportOptions& options) {
  report.add_option("files", options.inputs, "Records to show or compare, or JSON from bench")
      ->type_name("")
      ->required();
  add_path(report, "--out", options.out, "FILE.html", "The page")->required();
  add_path(report, "--figures", options.figures, "DIR", "Also save each figure as PDF and PNG");
  report.footer("Example:\n  fedbench report run.h5 --out run.html --figures figures");
}

void declare_export(CLI::App& exporter, ExportOptions& options) {
  add_path(exporter, "record", options.record, "", "FILE.h5")->required();
  add_path(exporter, "--csv", options.csv, "DIR", "Each table as a CSV file");
  add_path(exporter, "--table", options.table, "FILE",
           "An experiment's results, as .tex, .md or .csv");
  CLI::Option* models =
      add_path(exporter, "--models", options.models, "DIR", "The final weights, as safetensors");
  CLI::Option* mlflow =
      add_text(exporter, "--mlflow", options.mlflow, "URI", "Settings and metrics, to MLflow");
  add_picks(exporter, options.picks)->needs(models);
  exporter
      .add_flag("--non-private", options.non_private, "Of a DP run, also the baselines' models")
      ->needs(models);
  exporter.add_flag("--force", options.force, "Replace files that exist")->excludes(mlflow);
  exporter.footer(
      "Examples:\n"
      "  fedbench export run.h5 --csv tables\n"
      "  fedbench export run.h5 --table results.tex\n"
      "  fedbench export run.h5 --models weights --pick method=fedprox\n"
      "  fedbench export run.h5 --mlflow sqlite:///mlflow.db");
}

void declare_fetch(CLI::App& fetch, FetchOptions& options) {
  add_text(fetch, "name", options.name, "", "`fedbench list` names the downloads")->required();
  add_text(fetch, "--mirror", options.mirror, "URL", "A folder to download from instead")
      ->envname("FEDBENCH_MIRROR");
  fetch.footer(
      "The cache is $FEDBENCH_CACHE, or ~/.cache/fedbench.\n"
      "Examples:\n  fedbench data fetch pneumoniamnist\n  fedbench data fetch imagenet");
}

void declare_inspect(CLI::App& inspect, InspectOptions& options) {
  add_path(inspect, "path", options.data, "", "Data for any suite, or a fetched name")->required();
  add_text(inspect, "--as", options.kind, "KIND",
           "images, patients, vectors, prevalence or phrases")
      ->check(CLI::IsMember({"images", "patients", "vectors", "prevalence", "phrases"})
                  .description(""));
  add_repeated(inspect, "--set", options.assignments, "data.KEY=VALUE",
               "How to read it, as for a run");
  inspect.footer(
      "Examples:\n  fedbench data inspect chest_xray\n"
      "  fedbench data inspect patients.csv --set data.label=result --set data.site=ward");
}

void declare_list(CLI::App& list, ListOptions& options) {
  CLI::Option* suite =
      add_text(list, "suite", options.suite, "", "Print its settings instead, as a config file");
  add_text(list, "--preset", options.preset, "NAME", "Whose settings")->needs(suite);
  list.add_flag("--reference", options.reference, "Print all suites' settings, as Markdown")
      ->excludes(suite);
  list.footer("Examples:\n  fedbench list\n  fedbench list ensemble --preset small > my.toml");
}

void declare_predict(CLI::App& predict, PredictOptions& options) {
  add_path(predict, "path", options.images, "", "An image, a data set of them, or a table")
      ->required();
  CLI::Option* run = add_path(predict, "--run", options.run, "FILE.h5", "Use a run's final models");
  add_picks(predict, options.picks)->needs(run);
  add_path(predict, "--weights", options.weights, "FILE", "Or one safetensors file")->excludes(run);
  add_text(predict, "--model", options.model, "NAME", "Its architecture, unless it says")
      ->excludes(run);
  predict.add_option("--size", options.size, "Its input size in pixels, unless it says")
      ->type_name("N")
      ->excludes(run);
  predict.add_option("--width", options.width, "Its width, unless it says or that is 1")
      ->type_name("X")
      ->excludes(run);
  add_repeated(predict, "--set", options.assignments, "data.KEY=VALUE", "How to read it");
  add_device(predict, options.device);
  predict.footer(
      "Examples:\n"
      "  fedbench predict --run run.h5 images/\n"
      "  fedbench predict --run run.h5 --pick method=fedprox --pick mu=0.1 images/\n"
      "  fedbench predict --model resnet50 --weights model.safetensors --size 224 image.png");
}

void add_selection(CLI::App& app, micro::Selection& selection) {
  constexpr int kLargestBatch = 1024;
  constexpr int kLargestSize = 1024;
  add_text(app, "--precision", selection.precision, "NAME",
           "fp32, tf32, bf16, or all that the device has");
  add_text(app, "--op", selection.op, "NAME", "One op, such as convolution or adam");
  add_text(app, "--shape", selection.shape, "SHAPE",
           "Such as 16x56x56x64; with --op, also one that no model has");
  CLI::Option* model = add_text(app, "--model", selection.model, "NAME",
                                "One model's or model file's ops, at their real shapes");
  add_text(app, "--layer", selection.layer, "NAME", "One of its layers or blocks, by timm's name")
      ->needs(model);
  add_count(app, "--batch", selection.batch, 1, kLargestBatch, "The models' batch")
      ->capture_default_str();
  add_count(app, "--size", selection.size, 1, kLargestSize, "Their input size in pixels")
      ->capture_default_str();
  add_repeated(app, "--set", selection.assignments, "kernel.OP=NAME", "A variant of an op");
}

void declare_verify(CLI::App& verify, VerifyOptions& options) {
  add_device(verify, options.device);
  add_selection(verify, options.selection);
  verify.add_flag("--json", options.json, "The results as one JSON object");
  verify.footer(
      "Examples:\n"
      "  fedbench verify --device cuda --precision bf16\n"
      "  mpirun -n 8 fedbench verify --device cuda\n"
      "  fedbench verify --model resnet50 --layer layer1.0.conv2\n"
      "  fedbench verify --op moments --set kernel.moments=two_pass");
}

void declare_bench(CLI::App& bench, BenchOptions& options) {
  constexpr int kMaxTurns = 10'000;
  add_text(bench, "--device", options.device, "NAME", "all, auto, cpu or cuda")
      ->check(CLI::IsMember({"all", "auto", "cpu", "cuda"}).description(""));
  add_selection(bench, options.selection);
  CLI::Option* against = add_text(bench, "--against", options.against, "NAME",
                                  "Time this variant and the kernel in use, in turns");
  add_count(bench, "--turns", options.turns, 3, kMaxTurns, "So many turns each")
      ->capture_default_str()
      ->needs(against);
  CLI::Option* once = bench.add_flag("--once", options.once,
                                     "One warmed launch between cudaProfilerStart and Stop");
  once->excludes(against);
  add_baseline(bench, options.baseline, options.tolerance)->excludes(against, once);
  bench.allow_extras();
  bench.footer(
      "It also takes Google Benchmark's flags, such as:\n"
      "  --benchmark_list_tests   --benchmark_filter=REGEX   --benchmark_min_time=SECONDS\n"
      "  --benchmark_repetitions=N   --benchmark_format=json   --benchmark_out=FILE\n"
      "Examples:\n"
      "  fedbench bench --model resnet50 --layer layer1.0.conv2\n"
      "  fedbench bench --op moments --shape 16x56x56x64 --against two_pass\n"
      "  fedbench bench --op adam --baseline earlier.json\n"
      "  mpirun -n 4 fedbench bench --benchmark_filter=^collective/all_reduce");
}

void declare_commands(CLI::App& app, Command& command) {
  add_command(app, command, declare_run, "run", "Run a study, alone or under mpirun or srun");
  add_command(app, command, declare_show, "show", "Print a record's result tables");
  add_command(app, command, declare_report, "report", "Draw records as one HTML page");
  add_command(app, command, declare_export, "export", "Write out a record's tables or models");
  add_command(app, command, declare_compare, "compare",
              "Tell whether two records agree, and how their times differ");
  add_command(app, command, declare_rerun, "rerun", "Repeat a record's run, and compare");
  add_command(app, command, declare_slurm, "slurm",
              "Print a job script that outlasts the time limit");
  add_command(app, command, declare_predict, "predict", "Classify images or rows, as CSV");
  add_command(app, command, declare_verify, "verify", "Check every kernel against the reference");
  add_command(app, command, declare_bench, "bench",
              "Time ops, steps and collectives, each after a check");
  add_command(app, command, declare_score, "score", "Give a machine one checked figure of merit");
  CLI::App& data = *app.add_subcommand("data", "Fetch public data, or inspect yours");
  add_command(data, command, declare_fetch, "fetch", "Download a data set or weights to the cache");
  add_command(data, command, declare_inspect, "inspect", "Show what a run would read");
  data.require_subcommand(1)->footer(
      "Examples:\n  fedbench data fetch pneumoniamnist\n  fedbench data inspect pneumoniamnist");
  add_command(app, command, declare_list, "list", "Name the suites, presets, models and downloads");
}

void check_command_name(const CLI::App& app, std::string_view typed) {
  std::vector<std::string_view> names;
  for (const CLI::App* command : app.get_subcommands({})) names.emplace_back(command->get_name());
  if (typed.starts_with('-') || std::ranges::find(names, typed) != names.end()) return;
  throw InputError("unknown command \"{}\"{}\nSee fedbench --help", typed,
                   suggestion(typed, names));
}

void check_predict(const PredictOptions& options) {
  if (options.run.empty() && options.weights.empty()) {
    throw InputError("predict needs --run FILE.h5, or --weights FILE");
  }
  for (const std::string& assignment : options.assignments) {
    if (!assignment.starts_with("data."))
      throw InputError("predict takes only the settings data.*");
  }
}

void check_export(const ExportOptions& options) {
  const std::array given{!options.csv.empty(), !options.table.empty(), !options.models.empty(),
                         !options.mlflow.empty()};
  if (std::ranges::count(given, true) != 1) {
    throw InputError(
        "export needs exactly one of --csv DIR, --table FILE, --models DIR and --mlflow URI");
  }
}

/// Keeps each example on its line. From version 2.5, CLI11 fills the footer as a paragraph.
class VerbatimFooter final : public CLI::Formatter {
 public:
  std::string make_footer(const CLI::App* /*app*/) const override { return ""; }
  std::string make_help(const CLI::App* app, std::string name,
                        CLI::AppFormatMode mode) const override {
    const std::string options = Formatter::make_help(app, std::move(name), mode);
    return fmt::format("{}\n\n{}\n", options.substr(0, options.find_last_not_of('\n') + 1),
                       app->get_footer());
  }
};

}  // namespace

Command parse_arguments(int count, const char* const* arguments) {
  const std::string_view first = count > 1 ? arguments[1] : "";

  CLI::App app("A benchmark suite for federated learning in medicine, on CPUs and GPUs.",
               "fedbench");
  app.formatter(std::make_shared<VerbatimFooter>());
  app.set_version_flag("--version", version_text, "Print the version and exit");
  app.require_subcommand(1);
  app.footer(
      "`fedbench COMMAND --help` describes a command.\n"
      "Exit codes: 0 done, 1 a check failed or no model has scores, 2 bad usage or input,\n"
      "3 failure while running, 69 a rank stopped answering,\n"
      "75 stopped by a signal, with a checkpoint that `run --resume` continues.");
  Command command;
  declare_commands(app, command);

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
    throw InputError("{}\nSee fedbench {}--help", error.what(), name);
  }
  if (const auto* predict = std::get_if<PredictOptions>(&command)) check_predict(*predict);
  if (const auto* exporting = std::get_if<ExportOptions>(&command)) check_export(*exporting);
  if (auto* bench = std::get_if<BenchOptions>(&command)) {
    bench->flags = app.get_subcommand("bench")->remaining();
  }
  return command;
}

}  // namespace fedbench
