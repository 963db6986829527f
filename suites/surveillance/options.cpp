#include "suites/surveillance/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "models/mlp.hpp"
#include "suites/privacy_settings.hpp"
#include "suites/reading_settings.hpp"
#include "suites/run_settings.hpp"
#include "suites/scale.hpp"

namespace fedbench::surveillance {
namespace {

constexpr int kMaxRounds = 100'000;
constexpr int kMaxEpochs = 10'000;

std::vector<Partition> read_partitions(const Settings& settings) {
  settings.require_axis("partitions");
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
  settings.require_axis("steps");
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

ServerOptimiser read_server(const Settings& settings, const std::string& method, ServerRule rule) {
  const ServerOptimiser server{.rule = rule,
                               .eta = settings.positive(method + ".eta"),
                               .beta1 = settings.real(method + ".beta1", 0, 1),
                               .beta2 = settings.real(method + ".beta2", 0, 1),
                               .tau = settings.positive(method + ".tau"),
                               .bias_correction = settings.flag(method + ".bias_correction")};
  server.check(method);
  return server;
}

std::vector<StudyMethod> read_methods(const Settings& settings) {
  const ServerOptimiser adam = read_server(settings, "fedadam", ServerRule::adam);
  const ServerOptimiser yogi = read_server(settings, "fedyogi", ServerRule::yogi);
  settings.require_axis("methods");
  std::vector<StudyMethod> methods;
  for (const std::string& name :
       settings.choices("methods", {kLocal, kCentral, "fedavg", "fedadam", "fedyogi"})) {
    methods.push_back({name});
    if (name == "fedadam") methods.back().server = adam;
    if (name == "fedyogi") methods.back().server = yogi;
  }
  return methods;
}

MlpSchedule read_schedule(const Settings& settings) {
  const MlpSchedule schedule{
      .batch = settings.integer("train.batch", 1, kMaxMlpBatch),
      .epochs = settings.integer("train.epochs", 1, kMaxEpochs),
      .learning_rate = static_cast<float>(settings.positive("train.learning_rate", 1e30)),
      .epsilon = static_cast<float>(settings.positive("train.epsilon", 1))};
  check_mlp_schedule(schedule);
  return schedule;
}

Burden read_burden(const Settings& settings, const std::string& section) {
  return {.minutes = settings.real(section + ".minutes", 0),
          .cost = settings.real(section + ".cost", 0),
          .waste = settings.real(section + ".waste", 0)};
}

Contender read_physical_test(const Settings& settings, const std::string& name) {
  return {.name = name,
          .burden = read_burden(settings, "tep." + name),
          .youden = {settings.real("tep." + name + ".youden", -1, 1)}};
}

/// The defaults are COVID-19's tests, as the synthetic cohort is of that disease.
bool read_has_rivals(const Settings& settings, bool synthetic) {
  const Settings usual = Settings::preset("surveillance", "paper");
  const auto is_own = [&](const char* key) {
    return settings.real(key, -1, 1) != usual.real(key, -1, 1);
  };
  if (settings.choice("tep.rivals", {"auto", "covid"}) == "covid" || synthetic) return true;
  if (is_own("tep.antigen.youden") == is_own("tep.pcr.youden")) return is_own("tep.pcr.youden");
  settings.refuse(
      is_own("tep.pcr.youden") ? "tep.antigen.youden" : "tep.pcr.youden",
      "is still that of a COVID-19 test: give both rivals, or keep it with tep.rivals=covid");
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

Options read_options(const Settings& settings, bool synthetic) {
  settings.require_axis("clients");
  settings.require_axis("tep.gammas");
  Options options{
      .reading = read_reading_options(settings),
      .test_fraction = settings.positive("data.test_fraction", 0.9),
      .synthetic_patients = settings.integer("data.synthetic_patients", 10, kMaxPatients),
      .clients = settings.integers("clients", 1, kMaxClients),
      .partitions = read_partitions(settings),
      .first_patients = settings.integer("first_patients", 1, kMaxPatients),
      .step_patients = settings.integer("step_patients", 1, kMaxPatients),
      .steps = read_steps(settings),
      .methods = read_methods(settings),
      .repeats = read_scaled(settings, "repeats", 1, 100'000),
      .redraw_split = settings.flag("redraw_split"),
      .rounds = settings.integer("rounds", 1, kMaxRounds),
      .hidden = settings.integers("model.hidden", 1),
      .schedule = read_schedule(settings),
      .privacy = read_privacy(settings, kMaxClients),
      .threshold = read_threshold(settings),
      .gammas = settings.reals("tep.gammas", 0, 1),
      .physical_tests = {read_physical_test(settings, "antigen"),
                         read_physical_test(settings, "pcr")},
      .digital = read_burden(settings, "tep.digital"),
      .has_rivals = read_has_rivals(settings, synthetic),
      .rank_all = settings.flag("tep.rank_all"),
      .deadline_seconds = read_deadline_seconds(settings),
      .jobs_per_gpu = read_jobs_per_gpu(settings),
      .steps_between_saves = settings.positive("run.steps_between_saves")};
  std::ranges::sort(options.gammas);
  if (std::ranges::none_of(options.methods, &StudyMethod::federated)) {
    refuse_privacy(settings, "none of the methods is federated");
  }
  if (settings.precision(DeviceKind::cpu) != Precision::fp32) {
    settings.refuse("precision", "must be \"fp32\": the batched trainer has no other");
  }
  return options;
}

}  // namespace fedbench::surveillance
