#include "suites/deployment_settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/setting_text.hpp"
#include "datasets/tables/numbers.hpp"

namespace fedbench {
namespace {

/// One number of a profile: a setting system.NAME, and a column of system.file.
struct Trait {
  const char* name;
  double ClientProfile::* value;
  double least;
  double most;
  const char* help;
};
constexpr std::array kTraits{Trait{"gflops", &ClientProfile::gflops, 1e-6, 1e9,
                                   "The median client's speed in training, in GFLOP/s."},
                             Trait{"upload_mbps", &ClientProfile::upload_mbps, 1e-6, 1e9,
                                   "The median client's upload, in Mbit/s."},
                             Trait{"download_mbps", &ClientProfile::download_mbps, 1e-6, 1e9,
                                   "The median client's download, in Mbit/s."},
                             Trait{"latency_seconds", &ClientProfile::latency_seconds, 0, 1e6,
                                   "The median client's latency, one way."},
                             Trait{"availability", &ClientProfile::availability, 1e-3, 1,
                                   "The chance that a client is online in a period."}};

std::string key_of(const Trait& trait) { return std::string("system.") + trait.name; }

bool lists_kind(const Settings& settings, bool asynchronous) {
  return settings.has("methods") &&
         std::ranges::any_of(settings.texts("methods"), [&](const std::string& name) {
           const Method& method = find_method(name);
           return !method.is_baseline() &&
                  (method.kind == MethodKind::asynchronous) == asynchronous;
         });
}

bool has_clock(const Settings& settings, bool /*has_data*/ = false) {
  return settings.flag("system.clock") || lists_kind(settings, true);
}

/// The reader's advice names settings of --data, which this file has none of.
std::vector<std::vector<double>> plain_numbers(const Sheet& sheet,
                                               std::span<const std::size_t> columns) try {
  return read_numbers(sheet, columns, {});
} catch (const InputError& error) {
  const std::string_view text = error.what();
  const std::size_t advice =
      std::min(text.find("Mend these cells"), text.find("Name the decimal mark"));
  throw InputError("{}Write plain numbers, such as 1000 or 0.6", text.substr(0, advice));
}

/// Each row's client: its number in the column "client", or else its place.
std::vector<std::size_t> clients_of_rows(const Sheet& sheet, BadCells& bad) {
  const std::optional<std::size_t> column = sheet.find("client");
  std::vector<std::size_t> clients(sheet.rows().size());
  std::iota(clients.begin(), clients.end(), 0);
  if (!column) return clients;
  const std::vector<double> numbers = plain_numbers(sheet, std::array{*column}).front();
  std::vector<bool> seen(clients.size());
  for (std::size_t row = 0; row < clients.size(); ++row) {
    const double number = numbers[row];
    const bool fits =
        number >= 0 && number < static_cast<double>(seen.size()) && number == std::floor(number);
    if (fits && !seen[static_cast<std::size_t>(number)]) {
      seen[clients[row] = static_cast<std::size_t>(number)] = true;
    } else {
      bad.add(sheet.rows()[row], *column,
              fits ? "comes twice" : fmt::format("is not from 0 to {}", seen.size() - 1));
    }
  }
  return clients;
}

/// A column that the file lacks, or an empty cell, has the setting's value.
std::vector<ClientProfile> read_profiles(const std::filesystem::path& file,
                                         const ClientProfile& usual) {
  if (is_workbook(file)) throw InputError("save it as CSV");
  const auto is_known = [](std::string_view name) {
    return is_same_name(name, "client") || std::ranges::any_of(kTraits, [&](const Trait& trait) {
             return is_same_name(name, trait.name);
           });
  };
  Sheet sheet(read_table_text(file, {}), is_known);
  sheet.keep_rows([](std::size_t) { return true; });
  for (const std::string& name : sheet.names()) {
    if (name.empty() || is_known(name)) continue;
    throw InputError(
        "the column \"{:.40}\" is none of client, gflops, upload_mbps, download_mbps, "
        "latency_seconds and availability",
        name);
  }
  BadCells bad(sheet);
  const std::vector<std::size_t> clients = clients_of_rows(sheet, bad);
  std::vector<const Trait*> traits;
  std::vector<std::size_t> columns;
  for (const Trait& trait : kTraits) {
    const std::optional<std::size_t> column = sheet.find(trait.name);
    if (!column) continue;
    traits.push_back(&trait);
    columns.push_back(*column);
  }
  if (traits.empty()) throw InputError("it has no column of speeds, such as gflops or upload_mbps");
  std::vector<ClientProfile> profiles(clients.size(), usual);
  for (std::size_t index = 0; const std::vector<double>& values : plain_numbers(sheet, columns)) {
    const Trait& trait = *traits[index];
    for (std::size_t row = 0; row < values.size(); ++row) {
      if (values[row] < trait.least || values[row] > trait.most)
        bad.add(sheet.rows()[row], columns[index],
                fmt::format("is not from {:g} to {:g}", trait.least, trait.most));
      if (!std::isnan(values[row])) profiles[clients[row]].*trait.value = values[row];
    }
    ++index;
  }
  bad.refuse("Clients are numbered from 0, one to a row");
  return profiles;
}

void add_system(Schema& schema, std::vector<Setting> settings,
                const std::vector<Setting::Condition>& needs) {
  for (Setting& setting : settings) {
    for (const Setting::Condition& condition : needs) setting.needs(condition);
    if (setting.key != "system.clock") setting.needs({"system.clock=true", has_clock});
  }
  schema.add(settings);
}

Setting setting_of(const Trait& trait) {
  return Setting(key_of(trait), to_toml(Settings::Scalar(ClientProfile{}.*trait.value)), trait.help)
      .range(trait.least, trait.most);
}

}  // namespace

void declare_clock(Schema& schema, const std::vector<Setting::Condition>& needs) {
  const Setting::Condition is_drawn{"no system.file", [](const Settings& settings, bool) {
                                      return settings.text("system.file").empty();
                                    }};
  std::vector<Setting> settings{
      Setting("system.clock", "false",
              "Keep virtual time. Any system setting, or an asynchronous method, turns it on."),
      Setting("system.spread", "0.0",
              "The deviation of the logarithm of each client's speed, rates and latency.")
          .range(0, 5)
          .needs(is_drawn),
      Setting("system.file", "''",
              "A CSV with each client's own speed, rates, latency and availability.")
          .held()};
  for (const Trait& trait : std::span(kTraits).first(kTraits.size() - 1))
    settings.push_back(setting_of(trait));
  add_system(schema, settings, needs);
  schema.derivations.emplace_back([](Settings& set) {
    const auto turns_it_on = [&](const auto& entry) {
      return (entry.first.starts_with("system.") || entry.first.starts_with("sweep.system.")) &&
             set.is_given(entry.first);
    };
    if (!set.is_given("system.clock") &&
        (lists_kind(set, true) || std::ranges::any_of(set.entries(), turns_it_on)))
      set.apply_assignment("system.clock=true", "the other settings");
  });
}

void declare_deployment(Schema& schema, const Setting::Condition& federated) {
  declare_clock(schema, {federated});
  const Setting::Condition has_rounds{"a synchronous method", [](const Settings& settings, bool) {
                                        return lists_kind(settings, false);
                                      }};
  const Setting::Condition leaves_some{"a sampling below 1", [](const Settings& settings, bool) {
                                         return settings.real("sampling") < 1;
                                       }};
  const Setting::Condition goes_offline{
      "a system.availability below 1, or a system.file", [](const Settings& settings, bool) {
        return settings.real("system.availability") < 1 || !settings.text("system.file").empty();
      }};
  // clang-format off
  add_system(schema, {
    setting_of(kTraits.back()),
    Setting("system.period_seconds", "60.0", "How long a client stays online or offline.")
        .range(1e-3, 1e9).needs(goes_offline),
    Setting("system.deadline_seconds", "0.0", "A synchronous round ends by then; 0 waits for all.")
        .range(0, 1e12).needs(has_rounds),
    Setting("system.extra_clients", "0.0", "A synchronous round invites this share more than it waits for.")
        .range(0, 100).needs(has_rounds).needs(leaves_some)}, {federated});
  schema.add({
    Setting("compression.method", "'none'", "How uploads shrink: top-k with error feedback, or QSGD.")
        .one_of({"none", "topk", "qsgd"}).needs(federated),
    Setting("compression.keep", "0.01", "The share of its values that an update keeps.")
        .positive(1).when("compression.method", "topk"),
    Setting("compression.bits", "4", "The bits of a quantised value, with its sign.")
        .range(2, 16).when("compression.method", "qsgd"),
    Setting("secure_aggregation", "false", "Mask the updates as SecAgg+ does, to measure what that costs.")
        .needs(federated)});
  // clang-format on
}

SystemModel read_system(const Settings& settings, std::int64_t clients) {
  SystemModel system{.has_clock = has_clock(settings)};
  if (!system.has_clock) return system;
  for (const Trait& trait : kTraits) {
    if (settings.has(key_of(trait))) system.median.*trait.value = settings.real(key_of(trait));
  }
  system.spread = settings.real("system.spread");
  if (settings.has("system.period_seconds")) {
    system.period_seconds = settings.real("system.period_seconds");
    system.deadline_seconds = settings.real("system.deadline_seconds");
    system.extra_clients = settings.real("system.extra_clients");
  }
  const std::filesystem::path file = settings.file_of(settings.text("system.file"));
  if (file.empty()) return system;
  try {
    system.listed =
        std::make_shared<std::vector<ClientProfile>>(read_profiles(file, system.median));
    if (std::ssize(*system.listed) < clients)
      throw InputError("it has {} rows, but the clients are {}", system.listed->size(), clients);
    if (!settings.has("system.availability") &&
        std::ranges::min(*system.listed, {}, &ClientProfile::availability).availability < 1)
      throw InputError("this suite waits for every client, so it takes no availability");
  } catch (const InputError& error) {
    throw InputError("system.file {}: {}", file.string(), error.what());
  }
  return system;
}

Compression read_compression(const Settings& settings) {
  const std::string method = settings.text("compression.method");
  if (settings.flag("secure_aggregation")) {
    if (method != "none")
      settings.refuse(
          "secure_aggregation",
          "masks every value in 64 bits, so compression would save nothing: use one of the two");
    if (settings.has("reduction") && settings.text("reduction") != "exact")
      settings.refuse("secure_aggregation", "needs reduction=exact, or its masks would not cancel");
  }
  using enum Compression::Kind;
  return {method == "none"   ? none
          : method == "topk" ? top_k
                             : qsgd,
          settings.real("compression.keep"), settings.integer("compression.bits")};
}

std::string clock_note(const SystemModel& system) {
  if (system.listed)
    return "Virtual time follows each client's speeds in system.file. It is simulated, and no time "
           "of this machine.";
  const ClientProfile& median = system.median;
  return fmt::format(
      "Virtual time is simulated for clients of {:g} GFLOP/s, {:g} Mbit/s up, {:g} Mbit/s down and "
      "{:g} s of latency{}.",
      median.gflops, median.upload_mbps, median.download_mbps, median.latency_seconds,
      system.spread > 0
          ? fmt::format(": the medians of log-normal draws with sigma {:g}", system.spread)
          : "");
}

std::vector<std::string> deployment_notes(const Protocol& protocol) {
  std::vector<std::string> notes;
  const SystemModel& system = protocol.system;
  if (system.has_clock) notes.push_back(clock_note(system));
  if (system.median.availability < 1)
    notes.push_back(fmt::format("A client is online in {:g}% of the periods of {:g} s.",
                                100 * system.median.availability, system.period_seconds));
  if (system.deadline_seconds > 0)
    notes.push_back(fmt::format("A synchronous round leaves out the clients that take over {:g} s.",
                                system.deadline_seconds));
  if (system.extra_clients > 0)
    notes.push_back(fmt::format("A synchronous round invites {:g}% more clients than it waits for.",
                                100 * system.extra_clients));
  if (find_method(protocol.method).kind == MethodKind::asynchronous) {
    notes.push_back(
        fmt::format("A round of {} has enough of its server's steps for as many updates as a "
                    "synchronous round has.",
                    protocol.method));
  }
  const Compression& compression = protocol.compression;
  if (compression.kind == Compression::Kind::top_k)
    notes.push_back(fmt::format(
        "An upload has the largest {:g}% of an update; the client keeps the rest for later.",
        100 * compression.keep));
  if (compression.kind == Compression::Kind::qsgd)
    notes.push_back(fmt::format("An upload has {} bits for each value.", compression.bits));
  if (protocol.secure_aggregation)
    notes.emplace_back(
        "Updates are masked as in SecAgg+. The keys follow from the seed, so this measures a cost "
        "and protects nobody.");
  return notes;
}

}  // namespace fedbench
