#include "suites/strategies/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "datasets/names.hpp"
#include "suites/averaging.hpp"
#include "suites/imaging/image_data.hpp"
#include "suites/imaging/model_settings.hpp"
#include "suites/partition_settings.hpp"
#include "suites/scale.hpp"
#include "suites/strategies/tables.hpp"
#include "suites/target.hpp"

namespace fedbench::strategies {
namespace {

/// Runs times clients: each such pair is a few rows of the record.
constexpr double kMaxClientRuns = 5e6;
/// Shares typed as decimals, such as 0.7 and 0.3, may add up to a hair over their true sum.
constexpr double kRounding = 1e-9;

/// A list of the distributor's, with one value for each client.
template <class T>
std::vector<T> for_each_client(const Settings& settings, std::string_view key,
                               std::vector<T> values, int clients) {
  if (values.empty()) settings.refuse(key, "needs at least one value");
  const std::size_t given = values.size();
  values.resize(clients);
  for (std::size_t client = given; client < values.size(); ++client) {
    values[client] = values[client - given];
  }
  return values;
}

std::vector<double> read_shares(const Settings& settings, std::string_view key, int clients) {
  return for_each_client(settings, key, settings.reals(key), clients);
}

/// "origa+gamma"
std::vector<std::string> sources_in(std::string_view base) {
  std::vector<std::string> sources;
  while (!trimmed(base).empty()) {
    const std::size_t length = std::min(base.find('+'), base.size());
    sources.push_back(canonical_value(trimmed(base.substr(0, length))));
    base.remove_prefix(std::min(length + 1, base.size()));
  }
  return sources;
}

DistributorOptions read_distributor(const Settings& settings, const std::string& distribution,
                                    int clients) {
  const auto sizes =
      for_each_client(settings, "distributor.size", settings.integers("distributor.size"), clients);
  const auto positive = read_shares(settings, "distributor." + distribution, clients);
  const auto good = read_shares(settings, "distributor.good", clients);
  const auto reject = read_shares(settings, "distributor.reject", clients);
  std::vector<std::string> bases = settings.texts("distributor.bases");
  if (!bases.empty() && std::ssize(bases) != clients) {
    settings.refuse("distributor.bases",
                    fmt::format("must be empty, or have one entry for each of the {} clients, with "
                                "+ between the sources of one",
                                clients));
  }
  bases.resize(clients);
  DistributorOptions options{.base_cap = settings.real("distributor.base_cap")};
  for (int client = 0; client < clients; ++client) {
    if (good[client] + reject[client] > 1 + kRounding) {
      settings.refuse("distributor.good",
                      fmt::format("and distributor.reject add up to over 1 for client {}", client));
    }
    options.clients.push_back({.base = sources_in(bases[client]),
                               .size = sizes[client],
                               .positive = positive[client],
                               .mix = {good[client], reject[client]}});
  }
  return options;
}

DataOptions read_data(const Settings& settings) {
  DataOptions options{
      .named_bases = !settings.texts("distributor.bases").empty(),
      .validation_fraction = settings.real("validation_fraction"),
      .test_fraction = settings.real("test_fraction"),
      .outsider_fraction = settings.real("data.outsider_fraction"),
      .max_train = settings.integer("data.max_train"),
      .max_outsiders = settings.integer("data.max_outsiders"),
      .synthetic_images = read_scaled(settings, "data.synthetic_images"),
      .synthetic_shapes = settings.text("data.synthetic") == "shapes",
      .trust_manifest = settings.text("quality.from") == "manifest",
      .graded_mix = {settings.real("quality.good"), settings.real("quality.reject")}};
  if (options.validation_fraction + options.test_fraction > 0.9 + kRounding) {
    settings.refuse("validation_fraction", "and test_fraction add up to over 0.9");
  }
  if (options.graded_mix.good + options.graded_mix.reject > 1 + kRounding) {
    settings.refuse("quality.good", "and quality.reject add up to over 1");
  }
  const int clients = read_scaled(settings, "clients");
  const std::string kind = settings.text("partition");
  if (kind != "distributor") {
    options.recipes = {{.name = kind}};
    return options;
  }
  for (const std::string& name : settings.texts("distributions")) {
    options.recipes.push_back({name, read_distributor(settings, name, clients)});
  }
  return options;
}

bool needs_quality(const Settings& settings, bool /*has_data*/ = false) {
  return settings.text("partition") == "distributor" || settings.lists("filters", kRejectFilter);
}

void declare_division(Schema& schema) {
  const Setting::Condition grades{"the distributor or the reject filter", needs_quality};
  const auto of_distributor = [](const char* key, const char* usual, const char* help) {
    return Setting(key, usual, help).when("partition", "distributor");
  };
  schema["data.max_train"].unless("partition", "distributor");
  declare_partition(schema, "distributor", {"distributor"});
  schema["partition"].help = "How images are divided; distributor is the paper's way.";
  // clang-format off
  schema.add({
    Setting("clients", "3", "The hospitals.").range(1, 1e5)
        .unless("partition", "by_source").unless("partition", "file"),
    Setting("validation_fraction", "0.2", "The share of its images that a client holds out.")
        .range(0, 0.9),
    Setting("test_fraction", "0.2", "The share of its images that a client tests on.").range(0, 0.9),
    of_distributor("distributions", "['hd', 'qd']", "hd is heavily diverse in its classes, and qd diverse in quality.")
        .one_of({"hd", "qd"}).axis(),
    of_distributor("distributor.size", "[2000]", "Each client's images. A short list repeats.")
        .whole(1, 2e6),
    of_distributor("distributor.hd", "[0.2, 0.5, 0.8]", "Each client's positive share under hd.")
        .range(0, 1).when("distributions", "hd"),
    of_distributor("distributor.qd", "[0.2]", "Each client's positive share under qd.")
        .range(0, 1).when("distributions", "qd"),
    of_distributor("distributor.good", "[0.6, 0.35, 0.25]", "Each client's share of Good images.")
        .range(0, 1),
    of_distributor("distributor.reject", "[0.1, 0.2, 0.25]", "Each client's share of Reject images.")
        .range(0, 1),
    of_distributor("distributor.bases", "[]", "Each client's own sources, joined by +."),
    of_distributor("distributor.base_cap", "0.5", "The most of a client that its base makes up.")
        .range(0, 1),
    Setting("quality.from", "'manifest'", "estimator ignores the grades that a manifest gives.")
        .one_of({"manifest", "estimator"}).needs(grades),
    Setting("quality.good", "0.3333333333333333", "The share of scored images graded Good.")
        .range(0, 1).needs(grades),
    Setting("quality.reject", "0.3333333333333333", "The share of scored images graded Reject.")
        .range(0, 1).needs(grades),
    Setting("data.outsider_fraction", "0.2", "The external test set, if the data has no test split.")
        .positive(0.9).unless("partition", "distributor"),
    Setting("data.max_outsiders", "0", "The most external test images; 0 is no limit.").range(0),
    Setting("data.synthetic", "'fundus'", "Made-up eyes, or ten shapes in colour of 32 pixels a side.")
        .one_of({"fundus", "shapes"}).with_data(false),
    Setting("data.synthetic_images", "18000", "The synthetic images.").range(2, 2e6).with_data(false)});
  // clang-format on
}

}  // namespace

void declare_settings(Schema& schema) {
  declare_imaging(schema, "25");
  declare_cohort(schema);
  declare_zero_counts(schema);
  declare_averaging(
      schema, "['initial', 'local', 'central', 'fedavg', 'fedsgd', 'fedbn', 'fedprox', 'fedyogi']",
      "5", true);
  declare_target(schema, "fedavg", "0.7", {"outsider", "val", "test"});
  declare_division(schema);
  schema["fedprox.mu"].usual = "[1.0, 0.1, 0.01]";
  schema["model.weights"].help =
      "A safetensors file, a folder of them, imagenet once fetched, or none.";
  const Setting::Condition has_baseline{
      "local or central in methods", [](const Settings& settings, bool) {
        return settings.lists("methods", "local") || settings.lists("methods", "central");
      }};
  // clang-format off
  schema.add({
    Setting("filters", "['none', 'reject']", "reject leaves Reject images out of training.")
        .one_of({"none", "reject"}).axis(),
    Setting("repeats", "1", "Repeat r is the whole study at seed + r.").range(1, 1000),
    Setting("score_every", "1", "The rounds between evaluations; 0 is at the end alone.").range(0),
    Setting("restart_optimiser", "false", "Baselines restart their optimiser in each round too.")
        .needs(has_baseline),
    Setting("reduction", "'exact'", "float halves the bytes, and makes bits depend on the ranks.")
        .one_of({"exact", "float"}),
    Setting("model.name", "'densenet121'", "The architecture; `fedbench list` names them."),
    Setting("run.state_memory_mib", "4096", "Each rank's memory for runs; those beyond it wait.")
        .range(0).operational()});
  // clang-format on
  declare_model_file(schema);
}

Options read_options(const Settings& settings) {
  return {.data = read_data(settings),
          .protocols = read_protocols(settings, read_scaled(settings, "clients"),
                                      {"initial", "local", "central"}),
          .filters = settings.texts("filters"),
          .repeats = settings.integer("repeats"),
          .model = read_model_spec(settings, model_of(settings)),
          .weights = read_weights_path(settings),
          .trainable = settings.text("model.trainable"),
          .training = read_training(settings),
          .needs_quality = needs_quality(settings)};
}

void check_size(const Options& options, int clients) {
  const std::size_t runs = options.protocols.size() * options.filters.size() *
                           options.data.recipes.size() * options.repeats;
  if (static_cast<double>(runs) * clients > kMaxClientRuns) {
    throw InputError(
        "{} runs of {} clients are past the limit of {:.0f} for their product: give fewer methods, "
        "filters or repeats at a time",
        runs, clients, kMaxClientRuns);
  }
}

}  // namespace fedbench::strategies
