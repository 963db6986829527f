#include "suites/averaging.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "core/number_text.hpp"
#include "core/setting_text.hpp"
#include "suites/deployment_settings.hpp"
#include "suites/privacy_settings.hpp"
#include "suites/training_settings.hpp"

namespace fedbench {
namespace {

constexpr std::size_t kMaxVariants = 1000;

std::string rate_key(const Method& method) { return fmt::format("{}.learning_rate", method.name); }

float sgd_rate_of(const Settings& settings, const Method& method) {
  return method.sgd_rate > 0 ? static_cast<float>(settings.real(rate_key(method))) : 0;
}

/// The condition that some method `holds`. An unknown name counts, since it has its own error.
Setting::Condition any_method(std::string text, bool (*holds)(const Settings&, const Method&)) {
  return {std::move(text), [holds](const Settings& settings, bool) {
            return std::ranges::any_of(settings.texts("methods"), [&](const std::string& name) {
              return holds(settings, find_method(name));
            });
          }};
}

void declare_method(Schema& schema, const Method& method, bool sweeps) {
  const std::string name(method.name);
  for (Setting setting : method.hyperparameters) {
    setting.key = name + '.' + setting.key;
    if (sweeps && setting.usual != "true" && setting.usual != "false")
      setting.axis().usual = '[' + setting.usual + ']';
    schema.add({setting.when("methods", name)});
  }
  if (method.sgd_rate == 0) return;
  const std::string key = rate_key(method);
  const auto is_used = [key, name](const Settings& settings, bool) {
    return settings.lists("methods", name) || settings.real(key) == 0;
  };
  schema.add({Setting(key, to_toml(Settings::Scalar(method.sgd_rate)),
                      "The rate of its clients' plain SGD. At 0, or if you set train.optimiser, "
                      "they follow train.*.")
                  .range(0, 1e30)
                  .was("0.0")
                  .needs({name + " in methods", is_used})});
  schema.derivations.emplace_back([key](Settings& settings) {
    const bool overridden = settings.is_typed("train.optimiser") ||
                            (settings.is_given("train.optimiser") && !settings.is_given(key));
    if (overridden && !settings.is_typed(key))
      settings.apply_assignment(key + "=0", "train.optimiser");
  });
}

std::vector<Protocol> variants_of(Protocol base, const Method& method, const Settings& settings) {
  base.method = method.name;
  base.sgd_rate = sgd_rate_of(settings, method);
  std::vector<Protocol> variants{base};
  for (const auto& [name, usual] : method.completed({})) {
    const std::string key = fmt::format("{}.{}", method.name, name);
    const std::vector<double> values = settings.reals(key);
    if (variants.size() * values.size() > kMaxVariants) {
      settings.refuse(key, fmt::format("makes over {} combinations", kMaxVariants));
    }
    for (Protocol& variant : std::exchange(variants, {})) {
      for (const double value : values) {
        variant.hyperparameters[name] = value;
        variants.push_back(variant);
      }
    }
  }
  return variants;
}

/// Works out what depends on the method and its hyperparameters.
void settle(Protocol& protocol, const Settings& settings, std::int64_t clients) {
  protocol = protocol.for_clients(clients);
  if (const double epsilon = settings.real("privacy.epsilon");
      epsilon > 0 && protocol.privacy.enabled())
    protocol.privacy.noise_multiplier =
        noise_for(epsilon, protocol.privacy, protocol.aggregations());
}

void describe_faulty(std::vector<std::string>& notes, const FaultyClients& clients,
                     const std::string& deed) {
  for (const int client : clients.listed)
    notes.push_back(fmt::format("Client {} {}.", client, deed));
  if (clients.share == 0) return;
  notes.push_back(
      fmt::format("Each of the first {:g}% of a federation's clients, rounded down, {}.",
                  100 * clients.share, deed));
}

}  // namespace

void declare_averaging(Schema& schema, const std::string& methods, const std::string& rounds,
                       bool sweeps) {
  const auto federated =
      any_method("a method that is not a baseline",
                 [](const Settings&, const Method& method) { return !method.is_baseline(); });
  const auto trains = any_method(
      "a method that trains by it; scaffold does only if you set train.optimiser and not "
      "scaffold.learning_rate",
      [](const Settings& settings, const Method& method) {
        return method.kind != MethodKind::initial && sgd_rate_of(settings, method) == 0;
      });
  const Setting::Condition has_scaled{
      "a client in faults.scaled, or faults.scaled_share", [](const Settings& settings, bool) {
        return !settings.texts("faults.scaled").empty() || settings.real("faults.scaled_share") > 0;
      }};
  // clang-format off
  schema.add({
    Setting("methods", methods, "The strategies and baselines; `fedbench list` names them.").axis(),
    Setting("rounds", rounds, "The rounds of each federation.").range(1, 1e6),
    Setting("sampling", "1.0", "The share of the clients that a round invites; at least one is.")
        .positive(1).needs(federated),
    Setting("dropout", "0.0", "The chance that an invited client does not report.")
        .range(0, 0.99).needs(federated),
    Setting("faults.flip", "[]", "Clients, from 0, that flip their labels, in the baselines too.")
        .whole(0).distinct(),
    Setting("faults.flip_share", "0.0", "The share of the clients, from the first, that flip their labels.")
        .range(0, 1),
    Setting("faults.scaled", "[]", "Clients that multiply their updates by faults.scale.")
        .whole(0).distinct().needs(federated),
    Setting("faults.scaled_share", "0.0", "The share of the clients, from the first, that scale their updates.")
        .range(0, 1).needs(federated),
    Setting("faults.scale", "-10.0", "What a scaled client multiplies its update by.")
        .range(-1e30, 1e30).needs(has_scaled)});
  // clang-format on
  const auto scales = [](const Settings& set, bool) { return set.real("faults.scale") != 1; };
  for (const char* key : {"faults.scaled", "faults.scaled_share"}) {
    schema[key].needs({"a faults.scale other than 1", scales});
  }
  for (const char* key :
       {"train.optimiser", "train.learning_rate", "train.momentum", "train.weight_decay"})
    schema[key].needs(trains);
  for (const Method& method : Registry<Method>::all()) declare_method(schema, method, sweeps);
  declare_privacy(schema);
  declare_deployment(schema, federated);
}

std::vector<Protocol> read_protocols(const Settings& settings, std::int64_t most_clients,
                                     const std::vector<std::string>& baselines) {
  const Protocol base{
      .rounds = settings.integer("rounds"),
      .epochs = settings.integer("train.epochs"),
      .participation = {settings.real("sampling"), settings.real("dropout")},
      .faults = {{settings.integers("faults.flip"), settings.real("faults.flip_share")},
                 {settings.integers("faults.scaled"), settings.real("faults.scaled_share")},
                 static_cast<float>(settings.real("faults.scale"))},
      .privacy = read_privacy(settings, most_clients),
      .steps = settings.integer("train.steps"),
      .schedule = read_schedule(settings, "rounds"),
      .batch = settings.integer("train.batch"),
      .sample_privacy = read_sample_privacy(settings),
      .system = read_system(settings),
      .compression = read_compression(settings),
      .secure_aggregation = settings.flag("secure_aggregation")};
  if (1.0 * base.rounds * std::max(base.epochs, base.steps) > 1e9)
    settings.refuse("rounds", "times train.epochs or train.steps must be at most 1e9");
  std::vector<Protocol> protocols;
  bool any_federated = false;
  for (const std::string& name : settings.texts("methods")) {
    const Method& method = find_method(name);
    if (method.is_baseline() && std::ranges::count(baselines, name) == 0) {
      settings.refuse("methods", fmt::format("has {}, a baseline that this suite lacks", name));
    }
    any_federated |= !method.is_baseline();
    std::ranges::move(variants_of(base, method, settings), std::back_inserter(protocols));
  }
  for (Protocol& protocol : protocols) settle(protocol, settings, most_clients);
  if (!any_federated) refuse_privacy(settings, "`methods` has only baselines");
  return protocols;
}

void check_protocol(const RunContext& context, const Protocol& protocol, const WeightLayout& layout,
                    std::int64_t clients, std::int64_t enrolled) {
  const Settings& settings = context.settings;
  for (const auto& [key, faulty] :
       {std::pair<std::string, FaultyClients>{"faults.flip", protocol.faults.flip},
        {"faults.scaled", protocol.faults.scaled}}) {
    for (const int client : faulty.listed) {
      if (client < clients) continue;
      settings.refuse(key, fmt::format("names client {}, but the clients are numbered from 0 to {}",
                                       client, clients - 1));
    }
    if (faulty.share > 0 && share_of_clients(faulty.share, clients) == 0) {
      settings.refuse(
          key + "_share",
          fmt::format("would have no effect: it is less than one of {} clients", clients));
    }
  }
  // Every rank shuffles a list of them in each round.
  if (protocol.participation.sampling < 1 && clients > 100'000'000) {
    settings.refuse("sampling", "must be 1 for over 100 million clients: use dropout instead");
  }
  if (const auto& listed = protocol.system.listed; listed && std::ssize(*listed) < clients)
    settings.refuse("system.file",
                    fmt::format("has {} rows, but the clients are {}", listed->size(), clients));
  require_small_delta(context, protocol.privacy, clients);
  protocol.check(layout, enrolled, context.is_new);
  const std::int64_t invited = protocol.participation.invited_of(enrolled);
  if (invited >= protocol.needs(layout).plain_below) return;
  const std::string plain = fmt::format("With {} in a round, {} cuts none: it is a plain mean.",
                                        counted(invited, "client"), protocol.method);
  if (context.is_new && protocol.hyperparameters != find_method(protocol.method).completed({})) {
    throw InputError(plain + " Its setting would have no effect.");
  }
  if (std::ranges::count(context.record.notes, plain) == 0) context.note(plain);
}

std::vector<std::string> protocol_notes(std::span<const Protocol> protocols) {
  std::vector<std::string> notes;
  const Faults& faults = protocols.front().faults;
  describe_faulty(notes, faults.flip, "flips its labels");
  describe_faulty(notes, faults.scaled, fmt::format("scales its updates by {:g}", faults.scale));
  if (const auto [sampling, dropout] = protocols.front().participation;
      sampling < 1 || dropout > 0) {
    notes.push_back(fmt::format(
        "A round invites {:g}% of the clients{}.", 100 * sampling,
        dropout > 0 ? fmt::format(", and each drops out with chance {:g}", dropout) : ""));
  }
  std::map<std::string, float> rates;
  for (const Protocol& protocol : protocols) {
    if (protocol.has_server())
      std::ranges::move(deployment_notes(protocol), std::back_inserter(notes));
    if (protocol.sgd_rate > 0) rates[protocol.method] = protocol.sgd_rate;
  }
  for (const auto& [method, rate] : rates) {
    notes.push_back(fmt::format("The clients of {} take plain SGD at {:g}, which its rule is for.",
                                method, rate));
  }
  return distinct(notes);
}

void describe_protocols(const RunContext& context, std::span<const Protocol> protocols) {
  for (const std::string& sentence : protocol_notes(protocols)) context.note(sentence);
}

}  // namespace fedbench
