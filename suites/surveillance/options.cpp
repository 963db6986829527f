#include "suites/surveillance/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "suites/averaging.hpp"
#include "suites/reading_settings.hpp"
#include "suites/scale.hpp"
#include "suites/target.hpp"
#include "suites/training_settings.hpp"

namespace fedbench::surveillance {
namespace {

std::vector<Partition> read_partitions(const Settings& settings) {
  std::vector<Partition> partitions;
  for (const std::string& text : settings.texts("partitions")) {
    const std::optional<double> alpha = parse_number(text);
    if (alpha ? *alpha < 1e-6 || *alpha > 1e6 : lower_case(text) != "iid") {
      settings.refuse("partitions", fmt::format("has {}: each must be \"iid\", or Dirichlet's "
                                                "alpha from 1e-6 to 1e6 (for real hospitals, set "
                                                "data.site)",
                                                text));
    }
    const std::string name = alpha ? fmt::to_string(*alpha) : "iid";
    if (std::ranges::count(partitions, name, &Partition::name) > 0) {
      settings.refuse("partitions", fmt::format("has {} twice", name));
    }
    partitions.push_back({name, alpha});
  }
  return partitions;
}

StepChoice read_steps(const Settings& settings) {
  StepChoice choice;
  for (const std::string& text : settings.texts("steps")) {
    const double number = parse_number(text).value_or(0);
    if (const std::string word = lower_case(text); word == "all" || word == "last") {
      (word == "all" ? choice.all : choice.last) = true;
    } else if (number >= 1 && number <= kMaxPatients && number == std::trunc(number)) {
      choice.numbers.push_back(static_cast<int>(number));
    } else {
      settings.refuse("steps", fmt::format("has {}: each must be a step's number from 1, \"last\" "
                                           "or \"all\"",
                                           text));
    }
  }
  return choice;
}

Burden read_burden(const Settings& settings, const std::string& section) {
  return {.minutes = settings.real(section + ".minutes"),
          .cost = settings.real(section + ".cost"),
          .waste = settings.real(section + ".waste")};
}

Contender read_physical_test(const Settings& settings, const std::string& name) {
  return {.name = name,
          .burden = read_burden(settings, "tep." + name),
          .youden = {settings.real("tep." + name + ".youden")}};
}

constexpr double kAntigenYouden = 0.5996;
constexpr double kPcrYouden = 0.8198;

/// The defaults are COVID-19's tests, as the synthetic cohort is of that disease.
bool has_rivals(const Settings& settings, bool has_data) {
  if (settings.text("tep.rivals") == "covid" || !has_data) return true;
  const bool own_pcr = settings.real("tep.pcr.youden") != kPcrYouden;
  if ((settings.real("tep.antigen.youden") != kAntigenYouden) == own_pcr) return own_pcr;
  settings.refuse(
      own_pcr ? "tep.antigen.youden" : "tep.pcr.youden",
      "is still that of a COVID-19 test: give both rivals, or keep it with tep.rivals=covid");
}

void declare_tep(Schema& schema) {
  // clang-format off
  std::vector<Setting> all{
    Setting("tep.rivals", "'auto'", "With covid, models of your own data are ranked against its tests.")
        .one_of({"auto", "covid"}).was("'covid'"),
    Setting("tep.rank_all", "false", "Let a model that is no better than chance win by its cost.")
        .was("true"),
    Setting("tep.gammas", "[0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65, "
                          "0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1]", "The weights of accuracy against burden.")
        .range(0, 1).axis(),
    Setting("tep.antigen.youden", fmt::to_string(kAntigenYouden), "Its Youden's index.").range(-1, 1),
    Setting("tep.pcr.youden", fmt::to_string(kPcrYouden), "Its Youden's index.").range(-1, 1)};
  // clang-format on
  for (const auto& [test, minutes, cost, waste] :
       {std::array<std::string, 4>{"tep.antigen", "20.0", "15.0", "20.0"},
        {"tep.pcr", "300.0", "15.0", "30.0"},
        {"tep.digital", "60.0", "2.6", "0.0"}}) {
    all.push_back(Setting(test + ".minutes", minutes, "The time that one test takes.").range(0));
    all.push_back(Setting(test + ".cost", cost, "One test's cost in euros.").range(0));
    all.push_back(Setting(test + ".waste", waste, "One test's waste in grams.").range(0));
  }
  for (Setting& setting : all) {
    setting.needs(
        {"tep.rivals=covid, or your own tep.antigen.youden and tep.pcr.youden", has_rivals});
  }
  schema.add(all);
}

std::optional<float> read_threshold(const Settings& settings) {
  const std::string text = settings.text("threshold");
  if (text == "auto") return std::nullopt;
  const double number = parse_number(text).value_or(0);
  if (number <= 0 || number >= 1) settings.refuse("threshold", "must be auto, or between 0 and 1");
  return static_cast<float>(number);
}

}  // namespace

bool StepChoice::has(int step, int last_step) const {
  return all || (last && step == last_step) || std::ranges::count(numbers, step) > 0;
}

void declare_settings(Schema& schema) {
  declare_reading(schema, Reads::tables);
  declare_mlp(schema, "[10, 5]", {"1e-4", "8", "1"});
  declare_averaging(schema, "['local', 'central', 'fedavg', 'fedadam', 'fedyogi']", "100");
  declare_scale(schema, "repeats");
  declare_target(schema, "fedyogi", "0.75");
  declare_tep(schema);
  const Setting::Condition no_sites{"a run without data.site", [](const Settings& settings, bool) {
                                      return settings.text("data.site").empty() ||
                                             settings.text("data.site") == kNoColumn;
                                    }};
  // clang-format off
  schema.add({
    Setting("clients", "[2, 4, 6]", "The numbers of hospitals to try, each under each of partitions.")
        .whole(1, kMaxClients).axis().needs(no_sites),
    Setting("partitions", "['iid', 0.1, 0.5, 1, 10]", "iid, or Dirichlet's alpha.").axis().needs(no_sites),
    Setting("repeats", "5", "How often each model is trained, from another start.").range(1, 1e5),
    Setting("first_patients", "100", "A client's patients at step 1.").range(1, kMaxPatients),
    Setting("step_patients", "100", "A client's new patients at each later step.").range(1, kMaxPatients),
    Setting("steps", "['all']", "The steps to run: numbers, last or all.").axis(),
    Setting("threshold", "'auto'", "Positive is above it; auto is a model's mean on its training rows.")
        .was("'0.5'"),
    Setting("redraw_split", "true", "Each repeat has its own split of the patients.").was("false"),
    Setting("data.test_fraction", "0.2", "The share held out of a table that has no test split.")
        .positive(0.9),
    Setting("data.synthetic_patients", "3528", "The synthetic cohort's size.")
        .range(10, kMaxPatients).with_data(false),
    Setting("train.epsilon", "1e-7", "Adam's epsilon.").positive(1).unless("train.optimiser", "sgd"),
    Setting("run.steps_between_saves", "2e8", "Each worker's client steps before the ranks meet.")
        .positive().operational()});
  // clang-format on
}

Options read_options(const Settings& settings, bool synthetic) {
  Options options{.reading = read_reading_options(settings),
                  .test_fraction = settings.real("data.test_fraction"),
                  .synthetic_patients = settings.integer("data.synthetic_patients"),
                  .clients = settings.integers("clients"),
                  .partitions = read_partitions(settings),
                  .first_patients = settings.integer("first_patients"),
                  .step_patients = settings.integer("step_patients"),
                  .steps = read_steps(settings),
                  .methods = read_protocols(settings, kMaxClients, {"local", "central"}),
                  .repeats = read_scaled(settings, "repeats"),
                  .redraw_split = settings.flag("redraw_split"),
                  .rounds = settings.integer("rounds"),
                  .threshold = read_threshold(settings),
                  .gammas = settings.reals("tep.gammas"),
                  .physical_tests = {read_physical_test(settings, "antigen"),
                                     read_physical_test(settings, "pcr")},
                  .digital = read_burden(settings, "tep.digital"),
                  .has_rivals = has_rivals(settings, !synthetic),
                  .rank_all = settings.flag("tep.rank_all")};
  std::ranges::sort(options.gammas);
  return options;
}

}  // namespace fedbench::surveillance
