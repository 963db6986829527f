#include "suites/strategies/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "datasets/names.hpp"
#include "federation/strategies/strategy.hpp"
#include "suites/imaging/model_settings.hpp"
#include "suites/privacy_settings.hpp"
#include "suites/run_settings.hpp"
#include "suites/scale.hpp"
#include "suites/strategies/tables.hpp"

namespace fedbench::strategies {
namespace {

constexpr int kMaxClients = 100'000;
constexpr int kMaxImages = 2'000'000;
constexpr int kMaxRounds = 1'000'000;
constexpr int kMaxEpochs = 1000;
constexpr int kMaxRepeats = 1000;
constexpr std::size_t kMaxVariants = 1000;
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
  return for_each_client(settings, key, settings.reals(key, 0, 1), clients);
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
  const auto sizes = for_each_client(settings, "distributor.size",
                                     settings.integers("distributor.size", 1, kMaxImages), clients);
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
  DistributorOptions options{.base_cap = settings.real("distributor.base_cap", 0, 1)};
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
      .validation_fraction = settings.real("validation_fraction", 0, 0.9),
      .test_fraction = settings.real("test_fraction", 0, 0.9),
      .outsider_fraction = settings.positive("data.outsider_fraction", 0.9),
      .max_train = settings.integer("data.max_train", 0),
      .max_outsiders = settings.integer("data.max_outsiders", 0),
      .synthetic_images = read_scaled(settings, "data.synthetic_images", 2, kMaxImages),
      .synthetic_shapes = settings.choice("data.synthetic", {"fundus", "shapes"}) == "shapes",
      .trust_manifest = settings.choice("quality.from", {"manifest", "estimator"}) == "manifest",
      .graded_mix = {settings.real("quality.good", 0, 1), settings.real("quality.reject", 0, 1)}};
  if (options.validation_fraction + options.test_fraction > 0.9 + kRounding) {
    settings.refuse("validation_fraction", "and test_fraction add up to over 0.9");
  }
  if (options.graded_mix.good + options.graded_mix.reject > 1 + kRounding) {
    settings.refuse("quality.good", "and quality.reject add up to over 1");
  }
  const int clients = read_scaled(settings, "clients", 1, kMaxClients);
  const double alpha = settings.real("dirichlet_alpha", 1e-6, 1e6);
  const std::string kind =
      settings.choice("partition", {"distributor", "iid", "dirichlet", "by_source"});
  if (kind != "distributor") {
    options.partition = {.kind = parse_partition_kind(kind),
                         .clients = clients,
                         .alpha = alpha,
                         .wanted_samples = settings.integer("min_client_size", 0)};
    options.recipes = {{.name = kind}};
    return options;
  }
  settings.require_axis("distributions");
  for (const std::string& name : settings.choices("distributions", {"hd", "qd"})) {
    options.recipes.push_back({name, read_distributor(settings, name, clients)});
  }
  return options;
}

/// The values of METHOD.NAME, which is a list or a switch. A hyperparameter that the suite does not
/// declare keeps the method's default, so a new strategy runs without a line of TOML.
std::vector<double> swept_values(const Settings& settings, const std::string& key, double usual) {
  const auto entry = settings.entries().find(key);
  if (entry == settings.entries().end()) return {usual};
  if (!entry->second.is_list) return {settings.flag(key) ? 1.0 : 0.0};
  settings.require_axis(key);
  return settings.reals(key, std::numeric_limits<double>::lowest());
}

/// A strategy checks its hyperparameters when it is made.
void check_variant(const Variant& variant) try {
  if (!variant.method->is_baseline()) variant.method->make(variant.hyperparameters);
} catch (const InputError& error) {
  throw InputError(fmt::format("{}: {}", variant.method->name, error.what()));
}

std::vector<Variant> variants_of(const Method& method, const Settings& settings) {
  std::vector<Variant> variants{{.method = &method}};
  for (const auto& [name, usual] : method.defaults) {
    const std::string key = fmt::format("{}.{}", method.name, name);
    const std::vector<double> values = swept_values(settings, key, usual);
    if (variants.size() * values.size() > kMaxVariants) {
      settings.refuse(key, fmt::format("makes over {} combinations", kMaxVariants));
    }
    for (Variant& variant : std::exchange(variants, {})) {
      for (const double value : values) {
        variant.hyperparameters[name] = value;
        variants.push_back(variant);
      }
    }
  }
  return variants;
}

std::vector<Variant> read_variants(const Settings& settings) {
  settings.require_axis("methods");
  std::vector<Variant> variants;
  for (const std::string& name : settings.texts("methods")) {
    std::ranges::move(variants_of(find_method(name), settings), std::back_inserter(variants));
  }
  std::ranges::for_each(variants, check_variant);
  return variants;
}

std::vector<ClientFault> read_faults(const Settings& settings) {
  settings.require_distinct("faults.flip");
  settings.require_distinct("faults.scaled");
  const auto scale = static_cast<float>(settings.real("faults.scale", -1e30, 1e30));
  std::map<int, ClientFault> by_client;
  for (const int client : settings.integers("faults.flip", 0)) by_client[client].flip_labels = true;
  for (const int client : settings.integers("faults.scaled", 0)) by_client[client].scale = scale;
  std::vector<ClientFault> faults;
  for (auto [client, fault] : by_client) {
    fault.client = client;
    faults.push_back(fault);
  }
  return faults;
}

MethodRun read_common(const Settings& settings) {
  return {.rounds = settings.integer("rounds", 1, kMaxRounds),
          .epochs = settings.integer("train.epochs", 1, kMaxEpochs),
          .score_every = settings.integer("score_every", 0),
          .participation = {.sampling = settings.positive("sampling", 1),
                            .dropout = settings.real("dropout", 0, 0.99)},
          .faults = read_faults(settings),
          .privacy = read_privacy(settings, read_scaled(settings, "clients", 1, kMaxClients)),
          .restart_optimiser = settings.flag("restart_optimiser")};
}

RoundResources read_resources(const RunContext& context) {
  const Settings& settings = context.settings;
  const std::size_t mebibytes = settings.integer("run.state_memory_mib", 0);
  return {.threads = context.threads,
          .jobs_per_gpu = read_jobs_per_gpu(settings),
          .state_bytes = mebibytes << 20,
          .collectives = read_collectives(settings)};
}

}  // namespace

bool Options::needs_quality() const {
  return !data.partition || std::ranges::count(filters, kRejectFilter) > 0;
}

Options read_options(const RunContext& context) {
  const Settings& settings = context.settings;
  settings.require_axis("filters");
  const bool exact = settings.choice("reduction", {"exact", "float"}) == "exact";
  return {.data = read_data(settings),
          .variants = read_variants(settings),
          .filters = settings.choices("filters", {kNoFilter, kRejectFilter}),
          .repeats = settings.integer("repeats", 1, kMaxRepeats),
          .common = read_common(settings),
          .model = read_model_spec(context, settings.text("model.name")),
          .weights = read_weights_path(settings),
          .trainable = settings.text("model.trainable"),
          .training = read_training(settings),
          .scaffold_rate = static_cast<float>(settings.real("scaffold.learning_rate", 0, 1e30)),
          .reduction = exact ? Reduction::exact : Reduction::float32,
          .resources = read_resources(context),
          .deadline = Seconds(read_deadline_seconds(settings))};
}

void check_clients(const Options& options, int clients, const Settings& settings) {
  for (const ClientFault& fault : options.common.faults) {
    if (fault.client < clients) continue;
    settings.refuse(fault.flip_labels ? "faults.flip" : "faults.scaled",
                    fmt::format("names client {}, but the clients are numbered from 0 to {}",
                                fault.client, clients - 1));
  }
  const std::size_t runs = options.variants.size() * options.filters.size() *
                           options.data.recipes.size() * options.repeats;
  if (static_cast<double>(runs) * clients > kMaxClientRuns) {
    throw InputError(fmt::format(
        "{} runs of {} clients are past the limit of {:.0f} for their product: give fewer methods, "
        "filters or repeats at a time",
        runs, clients, kMaxClientRuns));
  }
}

}  // namespace fedbench::strategies
